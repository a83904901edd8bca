package hanafunc

// function is one of HANA's, as a macro.
type function struct {
	// conversions names, for each argument, the conversion that it goes through first.
	// The call does that, as DuckDB can't pick an overload inside another macro.
	conversions []string
	// macro is the definition from its parameter lists on.
	macro string
}

var (
	instant  = []string{"instant"}
	instants = []string{"instant", "instant"}
	whole    = []string{"whole"}
	shifted  = []string{"moment", "whole"}
)

var functions = map[string]function{
	"to_varchar":    {[]string{"text"}, `(x) as x`},
	"to_date":       {instant, `(t) as t::date`},
	"to_dats":       {instant, `(t) as strftime(t, '%Y%m%d')`},
	"to_seconddate": {instant, `(t) as date_trunc('second', t)::timestamp_s`},
	"to_timestamp":  {[]string{"instant_or_epoch"}, `(t) as t`},
	"to_time":       {[]string{"clock"}, `(t) as t`},

	"to_tinyint":  {whole, `(n) as n::utinyint`},
	"to_smallint": {whole, `(n) as n::smallint`},
	"to_integer":  {whole, `(n) as n::integer`},
	"to_bigint":   {whole, `(n) as n::bigint`},
	"to_decimal":  {[]string{"exact"}, `(x) as x`},
	"to_real":     {nil, `(x) as x::float`},
	"to_double":   {nil, `(x) as x::double`},
	"to_boolean":  {nil, `(x) as x::boolean`},

	"add_days":   {shifted, `(d, n) as cast_to_type(d + to_days(n::integer), d)`},
	"add_months": {shifted, `(d, n) as cast_to_type(d + to_months(n::integer), d)`},
	"add_years":  {shifted, `(d, n) as cast_to_type(d + to_years(n::integer), d)`},
	"add_months_last": {shifted, `(d, n) as cast_to_type(if(day(d + to_days(1)) = 1,
		d + to_days(1) + to_months(n::integer) - to_days(1), d + to_months(n::integer)), d)`},
	"add_seconds":     {[]string{"instant_or_clock"}, `(t, n) as t + to_seconds(n::double)`},
	"next_day":        {instant, `(t) as t::date + 1`},
	"seconds_between": {instants, `(a, b) as date_sub('second', a, b)`},
	"days_between":    {instants, `(a, b) as date_sub('day', a, b)::integer`},
	"months_between":  {instants, `(a, b) as date_sub('month', a, b)::integer`},
	"years_between":   {instants, `(a, b) as date_sub('year', a, b)::integer`},
	"isoweek":         {instant, `(t) as strftime(t, '%G-W%V')`},
	"utctolocal": {instant, `(t) as timezone('UTC', t)::timestamp,
		(t, place) as timezone(place, timezone('UTC', t)), (t, place, dataset) as timezone(place, timezone('UTC', t))`},
	"localtoutc": {instant, `(t) as timezone('UTC', t::timestamptz),
		(t, place) as timezone('UTC', timezone(place, t)), (t, place, dataset) as timezone('UTC', timezone(place, t))`},

	"locate": {nil, `(h, n) as instr(h::varchar, n::varchar)::integer,
		(h, n, s) as if(s::integer < 0, hana_match(h::varchar, n::varchar, s::integer, 1), hana_onward(h::varchar, n::varchar, greatest(s::integer, 1)))::integer,
		(h, n, s, k) as hana_match(h::varchar, n::varchar, s::integer, k::integer)::integer`},
	"substr_before": {nil, `(s, p) as if(p = '', s, left(s, if(instr(s, p) = 0, 0, instr(s, p) - 1)))`},
	"substr_after":  {nil, `(s, p) as if(instr(s, p) = 0, '', substr(s, instr(s, p) + length(p)))`},
	"lpad":          {nil, `(s, n) as lpad(s::varchar, n::integer, ' '), (s, n, p) as lpad(s::varchar, n::integer, p::varchar)`},
	"rpad":          {nil, `(s, n) as rpad(s::varchar, n::integer, ' '), (s, n, p) as rpad(s::varchar, n::integer, p::varchar)`},
	"bintohex":      {nil, `(x) as hex(x)`},
	"hextobin":      {nil, `(x) as unhex(x)`},

	textBeside: {[]string{""}, `(x varchar, s, typed) as s, (x, s, typed) as typed`},

	"map":    {}, // see mapping
	"nvl":    {nil, `(a, b) as coalesce(a, b)`},
	"ndiv0":  {nil, `(a, b) as if(b = 0, 0, a / nullif(b, 0))`},
	"uminus": {nil, `(x) as -x`},
	"bitand": {nil, `(a, b) as a & b`},
	"bitor":  {nil, `(a, b) as a | b`},
	"bitxor": {nil, `(a, b) as xor(a, b)`},
	"bitnot": {nil, `(x) as ~x`},

	"weekday":   {instant, `(t) as (isodow(t) - 1)::integer`},
	"week":      {instant, `(t) as hana_week_of('year', t)`},
	"quarter":   {instant, `(t) as strftime(t, '%Y-Q') || quarter(t)`},
	"dayname":   {instant, `(t) as upper(dayname(t))`},
	"monthname": {instant, `(t) as upper(monthname(t))`},

	"current_utctimestamp": {nil, `() as timezone('UTC', now())`},
	"current_utcdate":      {nil, `() as timezone('UTC', now())::date`},
	"current_utctime":      {nil, `() as date_trunc('second', timezone('UTC', now()))::time`},
	"current_timestamp":    {nil, `() as now()`},
	"current_time":         {nil, `() as date_trunc('second', now()::timestamp)::time`},
	"rand":                 {nil, `() as random()`},
}

var synonyms = map[string]string{
	"to_nvarchar": "to_varchar", "to_char": "to_varchar", "to_nchar": "to_varchar",
	"to_int": "to_integer", "to_smalldecimal": "to_decimal",
}

// overloaded says, for names that DuckDB has too, which numbers of arguments only HANA takes.
var overloaded = map[string]func(arguments int) bool{
	"map": func(n int) bool { return n > 2 },
}

// prefixedOnly are the names that DuckDB gives another result. HANA's are called with the prefix.
var prefixedOnly = []string{"weekday", "week", "quarter", "dayname", "monthname"}

const fromDates = `(x date) as x::timestamp, (x timestamp) as x, (x timestamptz) as x::timestamp`

// helperMacros are the conversions, and the macros that other macros call.
var helperMacros = map[string]string{
	"instant":          fromDates + `, (x time) as date '0001-01-01' + x, (x) as hana_parse(x::varchar)`,
	"instant_or_clock": fromDates + `, (x time) as x, (x) as hana_parse(x::varchar)`,
	// DuckDB's own to_timestamp takes seconds since 1970.
	"instant_or_epoch": fromDates + `, (x varchar) as hana_parse(x), (x) as to_timestamp(x)`,
	"clock": `(x time) as x, (x timestamp) as x::time, (x timestamptz) as x::timestamp::time,
		(x) as coalesce(try_strptime(x::varchar, ['%H%M%S', '%I:%M:%S %p', '%I:%M %p'])::time, x::varchar::time)`,
	// moment keeps the type of a date or timestamp. Text counts as a date, and must not lose a time.
	"moment": `(x date) as x, (x timestamp_s) as x, (x timestamp) as x, (x timestamptz) as x,
		(x) as if(hana_parse(x::varchar)::time > time '00:00',
			error('the text ' || x::varchar || ' has a time of day; convert it with TO_TIMESTAMP first'), hana_parse(x::varchar)::date)`,
	"text": `(x date) as x::varchar, (x timestamp_s) as x::varchar, (x blob) as hex(x),
		(x timestamp) as strftime(x, '%Y-%m-%d %H:%M:%S.%f0'), (x timestamptz) as strftime(x::timestamp, '%Y-%m-%d %H:%M:%S.%f0'),
		(x) as x::varchar`,
	"whole": `(x varchar) as trunc(x::decimal(38, 18)), (x boolean) as x::integer, (x) as trunc(x)`,
	"exact": `(x varchar) as x::decimal(38, 10), (x) as x`,

	// ABAP's empty date has no counterpart but NULL.
	"filled":  `(x) as if(ltrim(x, '0-./: ') = '', null, x)`,
	"parse":   `(x) as coalesce(if(length(x) in (8, 14), try_strptime(x, ['%Y%m%d', '%Y%m%d%H%M%S']), null), hana_filled(x)::timestamp)`,
	"week_of": `(unit, t) as (date_diff('day', date_trunc('week', date_trunc(unit, t)), t) // 7 + 1)::integer`,
	"onward":  `(h, n, s) as if(instr(substr(h, s), n) = 0, 0, instr(substr(h, s), n) + s - 1)`,
	"match": `(h, n, s, k) as case when h is null or n is null or k is null then null when k < 1 then 0 else coalesce(list_filter(
		if(s < 0, generate_series(length(h) + s + 1, 1, -1), generate_series(greatest(s, 1), length(h))),
		lambda _weir_at: substr(h, _weir_at, length(n)) = n)[k], 0) end`,
}
