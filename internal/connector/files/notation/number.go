package notation

import (
	"bytes"
	"strconv"
	"strings"
)

// number is a decimal number as it was written.
type number struct {
	// whole and scale count its digits before and after the mark, without zeros in front.
	whole, scale int
	// Either unscaled holds it, or spelled does, like -12.5 or 1e400.
	unscaled int64
	spelled  []byte
	traits
	// currency is its place among the currencies, from 1.
	currency uint8
}

type traits uint16

const (
	// marked is set if it has a decimal mark, and grouped if it has thousands separators.
	marked traits = 1 << iota
	grouped
	// padded is set if it has leading zeros, or a plus like a telephone number. Storing it as a number would lose those.
	padded
	// floating is set if no decimal holds it, and long if it has more digits than a double holds.
	floating
	long
	// amount is set if it can't be a list or a section number: it has a minus, a currency, an exponent, or a zero after the mark as in 1.05.
	amount
	// oddSign is set if its sign also occurs in codes, like +49 and (1).
	oddSign
	// zeroAtEnd is set for a value like 1.10, and unquoted if its mark is outside quotes.
	zeroAtEnd
	unquoted
	// uneven is set for a group of numbers whose decimal places differ.
	uneven
	// onlyGrouped is set for a value like 1.234 that is read as thousands. nativeFraction is
	// set if a cell that the file format marks as a number has decimal places.
	onlyGrouped
	nativeFraction
)

const (
	fastDigits = 18
	// A double is printed with up to doubleDigits, but holds only sureDigits of any number.
	doubleDigits = 17
	sureDigits   = 15
	// phoneDigits is the fewest digits that a telephone number has.
	phoneDigits = 7
	// farthest is an exponent beyond which no decimal holds a number.
	farthest = 80
)

// read takes a number with the given decimal mark.
func (n *number) read(text []byte, mark byte) bool {
	start, point, value := 0, -1, int64(0)
	if text[0] == '-' {
		start = 1
	}
	for i := start; i < len(text); i++ {
		if digit := text[i] - '0'; digit <= 9 {
			value = 10*value + int64(digit)
		} else if text[i] == mark && point < 0 {
			point = i
		} else {
			return n.readSlowly(text, mark)
		}
	}
	*n = number{whole: len(text) - start, unscaled: value}
	if point >= 0 {
		n.whole, n.scale, n.traits = point-start, len(text)-point-1, marked
	}
	if n.whole == 0 || point == len(text)-1 || n.whole+n.scale > doubleDigits || text[start] == '0' && n.whole > 1 {
		return n.readSlowly(text, mark)
	}
	if text[start] == '0' {
		n.whole = 0
	}
	if n.scale > 1 {
		n.traits |= fractionTraits(text[point+1], text[len(text)-1])
	}
	if n.whole+n.scale > sureDigits && isExactFigure(n.scale) && value > 1<<53 {
		n.traits |= long
	}
	if start == 1 {
		n.unscaled, n.traits = -value, n.traits|amount
	}
	return true
}

// fractionTraits takes the first and the last of several decimal places.
func fractionTraits(first, last byte) traits {
	switch {
	case first == '0':
		return amount
	case last == '0':
		return zeroAtEnd
	}
	return 0
}

// isExactFigure reports whether all of a number's digits matter, as in an id or a sum of money, unlike in a double that was printed in full.
func isExactFigure(scale int) bool { return scale <= 4 }

// readSlowly also takes spaces around it, marks between its thousands, other signs, a currency and an exponent.
func (n *number) readSlowly(raw []byte, mark byte) bool {
	if len(raw) > 2*farthest {
		return false
	}
	*n = number{}
	sign, text := n.cutSignAndCurrency(string(bytes.TrimSpace(raw)))
	if text == "NaN" || strings.EqualFold(text, "inf") || text == "Infinity" {
		n.spelled, n.traits = []byte(sign+text), floating
		return sign == "" || text != "NaN"
	}
	if text == "" || !isDigit(text[len(text)-1]) || !isDigit(text[0]) && text[0] != mark {
		return false
	}
	text, exponent, ok := cutExponent(text, mark)
	whole, fraction, hasMark := strings.Cut(text, string(mark))
	if hasMark {
		n.traits |= marked
	}
	whole = n.ungroup(whole, mark)
	if !ok || whole+fraction == "" || hasMark && fraction == "" || !digits(whole) || !digits(fraction) {
		return false
	}
	n.traits |= n.digitTraits(whole, fraction, exponent)
	if exponent < -farthest || exponent > farthest {
		n.spelled, n.traits = []byte(sign+whole+"."+fraction+"e"+strconv.Itoa(exponent)), n.traits|floating
		_, err := strconv.ParseFloat(string(n.spelled), 64)
		return err == nil && exponent > -324
	}
	whole, fraction = shift(whole, fraction, exponent)
	n.whole, n.scale, n.spelled = len(whole), len(fraction), []byte(sign+"0"+whole+"."+fraction)
	if n.whole == fastDigits+1 && n.scale == 0 && whole <= "9223372036854775807" {
		n.whole = fastDigits // A bigint holds it.
	}
	return true
}

func (n *number) digitTraits(whole, fraction string, exponent int) (t traits) {
	if len(whole) > 1 && whole[0] == '0' || n.traits == oddSign && len(whole) >= phoneDigits {
		t |= padded
	}
	significant := len(strings.Trim(whole+fraction, "0"))
	if significant > doubleDigits || significant > sureDigits && exponent == 0 && isExactFigure(len(fraction)) {
		t |= long
	}
	if exponent != 0 {
		t |= amount
	} else if len(fraction) > 1 {
		t |= fractionTraits(fraction[0], fraction[len(fraction)-1])
	}
	return t
}

// cutExponent refuses values like 12E3, which are more often codes than numbers.
func cutExponent(text string, mark byte) (mantissa string, exponent int, ok bool) {
	at := strings.IndexAny(text, "eE")
	if at < 0 {
		return text, 0, true
	}
	exponent, err := strconv.Atoi(text[at+1:])
	return text[:at], exponent, err == nil && (strings.IndexByte(text, mark) >= 0 || strings.ContainsAny(text[at:], "+-"))
}

// ungroup takes the marks out from between thousands. Spaces count only beside a decimal mark, which a telephone number lacks.
func (n *number) ungroup(whole string, mark byte) string {
	for _, between := range []string{string('.' + ',' - mark), "\u00a0", "\u202f", "'", "\u2019", " "} {
		groups := strings.Split(whole, between)
		if len(groups) == 1 || between == " " && n.traits&marked == 0 {
			continue
		}
		for i, group := range groups {
			if i > 0 && len(group) != 3 || i == 0 && (group == "" || len(group) > 3 || group[0] == '0') {
				return whole
			}
		}
		if len(between) == 1 && between != " " && between != "'" {
			n.traits |= grouped
			if len(groups) == 2 && n.traits&marked == 0 {
				n.traits |= onlyGrouped
			}
		} else {
			n.traits |= amount
		}
		return strings.Join(groups, "")
	}
	return whole
}

func digits(text string) bool { return strings.Trim(text, "0123456789") == "" }

// shift moves the decimal mark to the right.
func shift(whole, fraction string, places int) (string, string) {
	all, at := whole+fraction, len(whole)+places
	if at < 0 {
		all, at = strings.Repeat("0", -at)+all, 0
	} else if at > len(all) {
		all += strings.Repeat("0", at-len(all))
	}
	return strings.TrimLeft(all[:at], "0"), all[at:]
}

var powers = func() (p [fastDigits + 1]int64) {
	for i, power := 0, int64(1); i < len(p); i, power = i+1, power*10 {
		p[i] = power
	}
	return p
}()

// text returns the number as strconv and change.Vector read it.
func (n *number) text() []byte {
	if n.spelled != nil {
		return n.spelled
	}
	sign, text := "", strconv.FormatInt(n.unscaled, 10)
	if n.unscaled < 0 {
		sign, text = "-", text[1:]
	}
	whole, fraction := shift(text, "", -n.scale)
	return []byte(sign + "0" + whole + "." + fraction)
}

// integer returns the number if it is a whole one that a bigint holds.
func (n *number) integer() (int64, bool) {
	if n.spelled == nil {
		return n.unscaled / powers[n.scale], n.unscaled%powers[n.scale] == 0
	}
	whole, fraction, _ := strings.Cut(string(n.spelled), ".")
	value, err := strconv.ParseInt(whole, 10, 64)
	return value, err == nil && strings.Trim(fraction, "0") == ""
}

// readNative takes a number as JSON writes it.
func (n *number) readNative(text []byte) bool {
	if at := bytes.IndexAny(text, "eE"); at > 0 && at+1 < len(text) && text[at+1]-'0' <= 9 {
		text = []byte(string(text[:at+1]) + "+" + string(text[at+1:]))
	}
	return n.read(text, '.')
}
