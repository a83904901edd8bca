package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"weir/internal/connector"
)

// labelsOf reads a type like enum('a','b').
func labelsOf(declared string) (labels []string) {
	for _, t := range lex(declared) {
		if t.quote != 0 {
			labels = append(labels, t.text)
		}
	}
	return labels
}

// numberAt returns what an ENUM or a SET stores for the label at a place.
func (a *attribute) numberAt(ordinal int) uint64 {
	if a.kind == kindSet {
		return 1 << ordinal
	}
	return uint64(ordinal) + 1
}

// numberOf returns what an ENUM or a SET stores for a value, or false if that is not made of its labels.
func (a *attribute) numberOf(value string) (stored uint64, ok bool) {
	labels := []string{value}
	if a.kind == kindSet {
		labels = strings.Split(value, ",")
	}
	for _, label := range labels {
		ordinal := slices.Index(a.labels, label)
		if ordinal < 0 {
			return 0, false
		}
		stored |= a.numberAt(ordinal)
	}
	return stored, true
}

// garbledLabels returns the indexes of the labels that the catalog may show wrongly. The catalog has a question
// mark for each character that needs four bytes of UTF-8, and may show bytes in hexadecimal.
func (a *attribute) garbledLabels() (ordinals []int) {
	for i, label := range a.labels {
		if strings.Contains(label, "?") || a.charset == nil || a.charset.name == "binary" {
			ordinals = append(ordinals, i)
		}
	}
	return ordinals
}

// correctLabels has the server spell the labels of an ENUM or a SET that its catalog garbles.
// If it can't, the column is of kindOther, whose values are not taken from the log.
func (c *conn) correctLabels(ctx context.Context, table connector.Ref, a *attribute) error {
	ordinals := a.garbledLabels()
	if len(ordinals) == 0 {
		return nil
	}
	if !c.version.mariaDB && !c.version.atLeast(8, 0) {
		a.kind = kindOther
		return nil
	}
	rows, err := c.rows(ctx, labelQuery(table, a, ordinals))
	if Refused(err, append(accessDenied, unknownTable, unknownColumn)...) {
		a.kind = kindOther
		return nil
	}
	for _, row := range rows {
		label, ok := a.charset.decode(new([]byte), []byte(row[1]))
		if !ok {
			a.kind = kindOther
			return nil
		}
		a.labels[number(row[0])] = string(label)
	}
	a.declared = a.declaration()
	return err
}

// declaration returns the column's type with the corrected labels. Fingerprints hold a digest
// of it, so a type that needs no correction keeps the server's spelling.
func (a *attribute) declaration() string {
	if slices.Equal(a.labels, labelsOf(a.declared)) {
		return a.declared
	}
	return a.base + "(" + list(a.labels, stringLiteral) + ")"
}

// labelQuery reads no row of the table. A recursive query's columns have the types
// of its first part, so a number that the second part puts there becomes its label.
func labelQuery(table connector.Ref, a *attribute, ordinals []int) string {
	numbers := make([]string, len(ordinals))
	for i, ordinal := range ordinals {
		numbers[i] = fmt.Sprintf("select %d as place, cast(%d as unsigned) as n", ordinal, a.numberAt(ordinal))
	}
	return fmt.Sprintf(`with recursive labels (place, label) as (
			select -100000, t.%s from (select 1) one left join %s t on false
			union all select numbers.place, numbers.n from labels, (%s) numbers where labels.place < 0)
		select place, label from labels where place >= 0`, Quote(a.name), qualified(table), strings.Join(numbers, " union all "))
}
