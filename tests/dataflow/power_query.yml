# `people` and `teams` are the tables in test_power_query.py. A table's rows are CSV, in which null is written as null.

values:
  # Null
  'null = null': true
  '[nothing] = null': true
  '[nothing] <> "a"': true
  '[nothing] < "a"': null
  '"a" & [nothing]': null
  '1 + null': null
  'if [nothing] > "a" then 1 else 2': 2
  '[nothing] ?? "b"': b
  'null or true': true
  'not (null and false)': true
  '[absent]?': null
  '[nothing] is null': true
  '[word] is text': true
  'Value.NullableEquals([nothing], "a")': null
  'Value.Equals([nothing], null)': true
  '"1" = 1': false
  # Syntax
  '1 + 2 * -3 - 4': -9
  '7 / 2': 3.5
  '2147483647 + 1': 2147483648
  '0x1F + 1e1 + .5': 41.5
  '"say ""hi""#(lf)#(0041)''$0"': "say \"hi\"\nA'$0"
  'let twice = (x as number) as number => x * 2, a = b + 1, b = 1 in twice(a) /* note */': 4
  '((x, optional y) => y ?? x)(3)': 3
  '[a = 1, b c = a + 1][b c]': 2
  '{1, 2..4}{2}': 3
  '_[#"word"]': Hello, World
  'if 1 > 2 then "a" else if 1 <= 1 then "b" else "c"': b
  'if [word] = "x" then "a" else 5.0': '5'
  # Text
  'Text.PositionOf([word], "l")': 2
  'Text.PositionOf([word], "l", Occurrence.Last)': 10
  'Text.PositionOf([word], "z")': -1
  'Text.Contains([word], "hello")': false
  'Text.StartsWith([word], "hello", Comparer.OrdinalIgnoreCase)': true
  'Text.EndsWith([nothing], "a")': null
  'Text.Start([word], 2) & Text.End([word], 2) & Text.Middle([word], 7, 1) & Text.Middle([word], 10)': HeldWld
  'Text.ReplaceRange("ABGF", 2, 1, "CDE")': ABCDEF
  'Text.RemoveRange("ABEFC", 2) & Text.RemoveRange("ABEFC", 2, 2)': ABFCABC
  'Text.Insert("ABD", 2, "C") & Text.At("xyz", 1)': ABCDy
  'Text.Remove("a,b;c", {",", ";"})': abc
  'Text.Select("a1b22", {"0".."9"})': '122'
  'Text.Trim(" #(tab)a ") & Text.TrimStart("00b0", "0") & Text.TrimEnd("c.,", {".", ","})': ab0c
  'Text.PadStart("7", 3, "0") & Text.PadEnd("long", 2) & Text.PadEnd("a", 2)': '007longa '
  'Text.Proper("the QUICK-fox")': The Quick-Fox
  'Text.Upper("é") & Text.Lower("B") & Text.Reverse("ab") & Text.Repeat("z", 2) & Text.Clean("a#(cr)")': Ébbazza
  'Text.Length("héllo")': 5
  'Text.Replace("a.b.c", ".", "")': abc
  'Text.BeforeDelimiter("1-2-3", "-", 1) & "|" & Text.AfterDelimiter("1-2-3", "-")': 1-2|2-3
  'Text.AfterDelimiter("abc", "-")': ''
  'Text.BetweenDelimiters("a(b)c", "(", ")")': b
  'Text.Split([word], ", "){1}': World
  'Text.Combine({"a", [nothing], "b"}, "-")': a-b
  # Numbers
  'Number.Round(2.5) + Number.Round(3.5)': 6
  'Number.Round(0.125, 2)': 0.12
  'Number.Round(1250, -2)': 1200
  'Number.Round(2.5, 0, RoundingMode.AwayFromZero)': 3
  'Number.Round(-2.5, 0, RoundingMode.Up)': -2
  'Number.RoundUp(1.1, 2)': 1.1
  'Number.RoundDown(-1.2) + Number.RoundAwayFromZero(-1.2) + Number.RoundTowardZero(-1.8)': -5
  'Number.Mod(-7, 3)': -1
  'Number.IntegerDivide(-7, 2)': -3
  'Number.Abs(-2) * Number.Sign(-5) * Number.Power(2, 3) * Number.Sqrt(4)': -32
  'Number.Log(8, 2) + Number.Log10(100) + Number.Ln(Number.E) + Number.Exp(0)': 7
  'Number.IsNaN(Number.Sqrt(-1)) and Number.IsNaN(Number.Acos(2))': true
  'Number.Cos(0) + Number.Sin(0) + Number.Atan2(0, 1) + Number.Tanh(0)': 1
  'Number.IsOdd(-3) and Number.IsEven(0)': true
  'List.Sum({1, null, 2}) + List.Max({4, 5}) + List.Average({1, 2}) + List.Count({null})': 10.5
  'List.Contains({"a", null}, [nothing])': true
  'List.Last(Text.Split([word], " "))': World
  # Conversions
  'Int64.From("2.5") + Int64.From("3.5") + Int64.From(" 1,000 ")': 1006
  'Int64.From("9007199254740993")': 9007199254740993
  'Int64.From(Currency.From("2.5")) + Int64.From(Currency.From(-3.5))': -2
  'Int64.From("twelve")': null
  'Number.From("1_0")': null
  'Number.From("12.5%")': 0.125
  'Number.FromText("1.234,5", "de-DE")': 1234.5
  'Text.From(Currency.From("$1,234.50"))': '1234.5'
  'Text.From(100.0) & Text.From(0.25) & Text.From(true)': 1000.25true
  'Number.ToText(1234.5, "N2") & " " & Number.ToText(7, "D3")': 1,234.50 007
  'Logical.From("TRUE")': true
  'Date.From("1/2/2008")': 2008-01-02
  'Date.From("1-20-55")': 1955-01-20
  'Date.From("1/2/2008", "en-GB")': 2008-02-01
  'Date.From("2021-1-6")': 2021-01-06
  'Date.From("Jan 5, 2020")': 2020-01-05
  'Date.From("13/13/2020")': null
  'Date.From(43910)': 2020-03-20
  'Number.From(#datetime(2020, 3, 20, 6, 0, 0))': 43910.25
  'DateTime.From("3/4/2020 1:02:03 PM")': 2020-03-04 13:02:03
  'DateTime.From("2020-03-04T13:02:03Z")': 2020-03-04 13:02:03
  'DateTime.FromText("04.03.2020T01:02 PM", [Format = "dd.MM.yyyyThh:mm tt", Culture = "en-us"])': 2020-03-04 13:02:00
  'Text.From(#datetime(2020, 3, 4, 13, 2, 3))': 3/4/2020 1:02:03 PM
  'Date.ToText(#date(2020, 3, 4), "ddd yyyy-MM-dd")': Wed 2020-03-04
  # Times
  'Date.AddMonths(#date(2020, 2, 29), 1)': 2020-03-29
  'Date.AddQuarters(#date(2020, 1, 31), 1)': 2020-04-30
  'Date.AddYears(Date.AddWeeks(Date.AddDays(#date(2020, 1, 1), -1), 1), 1)': 2021-01-07
  'Date.DayOfWeek(#date(2011, 2, 21)) * 10 + Date.DayOfWeek(#date(2011, 2, 21), Day.Monday)': 10
  'Date.DayOfYear(#date(2011, 3, 1)) + Date.DaysInMonth(#date(2012, 2, 1))': 89
  'Date.WeekOfYear(#date(2011, 3, 27)) * 10 + Date.WeekOfMonth(#date(2011, 3, 15))': 143
  'Date.StartOfWeek(#date(2011, 10, 11))': 2011-10-09
  'Date.EndOfQuarter(#date(2011, 10, 11))': 2011-12-31
  'Date.MonthName(#date(2011, 10, 11))': October
  'Date.IsLeapYear(#date(1900, 1, 1))': false
  'Date.IsInCurrentWeek(DateTime.LocalNow()) and Date.IsInYearToDate(DateTime.LocalNow())': true
  'Date.IsInPreviousNDays(Date.AddDays(DateTime.LocalNow(), -2), 2)': true
  'Date.IsInPreviousNDays(DateTime.LocalNow(), 2) or Date.IsInNextDay(Date.AddDays(DateTime.LocalNow(), 2))': false
  'Date.IsInNextMonth(Date.AddMonths(DateTime.LocalNow(), 1))': true
  'Duration.Days(#date(2020, 3, 1) - #date(2020, 2, 1))': 29
  'Duration.TotalHours(#duration(1, 2, 30, 0) * 2)': 53
  'Duration.Hours(-#duration(1, 2, 30, 0)) + Duration.Minutes(#duration(0, 0, 61, 0))': -1
  'Duration.TotalSeconds(Duration.FromText("1.00:00:05"))': 86405
  '#date(2020, 1, 1) + #duration(1, 12, 0, 0)': 2020-01-02
  '#date(2020, 1, 1) & #time(1, 2, 3)': 2020-01-01 01:02:03
  'Time.Hour(Time.From("1:30 PM")) + Time.Minute(#datetime(2020, 1, 1, 1, 2, 3)) + Time.Second(#time(1, 2, 3))': 18

tables:
  'Table.SelectColumns(people, {"name", "x"}, MissingField.UseNull)': name,x | Ann,null | bob,null | Cy,null | Di,null
  'Table.FirstN(Table.RemoveColumns(people, {"team", "x"}, MissingField.Ignore), 1)': id,name,pay | 1,Ann,10
  'Table.FirstN(Table.RenameColumns(people, {{"id", "name"}, {"name", "id"}}), 1)': name,id,team,pay | 1,Ann,a,10
  'Table.FirstN(Table.ReorderColumns(people, {"pay", "name"}), 1)': id,pay,team,name | 1,10,a,Ann
  'Table.FirstN(Table.PrefixColumns(teams, "t"), 1)': t.team,t.title | a,Alpha
  'Table.FirstN(Table.TransformColumnNames(teams, Text.Upper), 1)': TEAM,TITLE | a,Alpha
  'Table.FirstN(Table.DuplicateColumn(teams, "team", "copy"), 1)': team,title,copy | a,Alpha,a
  'Table.RemoveColumns(Table.AddColumn(teams, "Team", each [team] & "!"), "team")': title,Team | Alpha,a! | None,null | Zeta,z!
  'Table.TransformColumns(teams, {"team", Text.Upper}, Text.Lower)': team,title | A,alpha | null,none | Z,zeta
  'Table.ReplaceValue(teams, null, "?", Replacer.ReplaceValue, Table.ColumnNames(teams))': team,title | a,Alpha | ?,None | z,Zeta
  'Table.ReplaceValue(teams, each [team], "_", Replacer.ReplaceText, {"team"})': team,title | _,Alpha | null,None | _,Zeta
  'Table.AddIndexColumn(Table.ReverseRows(teams), "n", 1, 2, Int64.Type)': team,title,n | z,Zeta,1 | null,None,3 | a,Alpha,5
  'Table.FillDown(teams, {"team"})': team,title | a,Alpha | a,None | z,Zeta
  'Table.FillUp(teams, {"team"})': team,title | a,Alpha | z,None | z,Zeta
  'Table.SplitColumn(teams, "title", Splitter.SplitTextByDelimiter("e"), {"x", "y"})': team,x,y | a,Alpha,null | null,Non, | z,Z,ta
  'Table.SplitColumn(Table.FirstN(teams, 1), "title", Splitter.SplitTextByPositions({0, 2}), {"x", "y"})': team,x,y | a,Al,pha
  ? 'Table.SplitColumn(Table.AddColumn(Table.FirstN(teams, 1), "t", each "p;""q;""""r"";s"), "t",
    Splitter.SplitTextByEachDelimiter({";"}, QuoteStyle.Csv, true), {"x", "y"})'
  : team,title,x,y | a,Alpha,p;q;"r,s
  'Table.CombineColumns(teams, {"title", "team"}, Combiner.CombineTextByDelimiter(":", QuoteStyle.None), "x")': 'x | Alpha:a | None: | Zeta:z'
  'Table.PromoteHeaders(teams)': a,Alpha | null,None | z,Zeta
  'ids(Table.SelectRows(people, each [team] <> "a"))': id | 2 | 3
  'ids(Table.SelectRows(people, each [pay] > 9))': id | 1 | 4
  'ids(Table.Sort(people, "name"))': id | 1 | 3 | 4 | 2
  'ids(Table.Sort(people, {"pay", Order.Ascending}))': id | 3 | 2 | 1 | 4
  'ids(Table.Sort(people, {{"team", Order.Descending}, {each -[id]}}))': id | 2 | 4 | 1 | 3
  'ids(Table.Range(Table.Sort(people, {{"id", Order.Descending}}), 1, 2))': id | 3 | 2
  'ids(Table.RemoveFirstN(Table.Skip(people), 2))': id | 4
  'ids(Table.MaxN(people, "pay", 2))': id | 4 | 1
  'ids(Table.MinN(people, "pay", 1))': id | 3
  'ids(Table.LastN(Table.RemoveLastN(people, 1), 2))': id | 2 | 3
  'ids(Table.Distinct(people, {"team"}))': id | 1 | 2 | 3
  'Table.Group(Table.Sort(people, {"id", 1}), "team", {"n", Table.RowCount})': team,n | a,2 | null,1 | b,1
  'ids(Table.Join(Table.Sort(people, {"id", 1}), "team", teams, "team"))': id | 4 | 3 | 1
  'Table.Combine({Table.FirstN(teams, 1), Table.FirstN(ids(people, "team"), 2)})': team,title,id | a,Alpha,null | a,null,1 | b,null,2

tables in any order:
  ? 'Table.Group(people, {"team"}, {{"n", each Table.RowCount(_), Int64.Type}, {"all", each List.Count([pay])},
    {"sum", each List.Sum([pay]), type nullable number}, {"mean", each List.Average([pay])},
    {"last", each List.Last([name])}, {"names", each Text.Combine([name], "+")}})'
  : team,n,all,sum,mean,last,names | a,2,2,40,20.0,Di,Ann+Di | b,1,1,9,9.0,bob,bob | null,1,1,null,null,Cy,Cy
  'Table.Group(Table.Sort(people, {"pay", 1}), {}, {"top", each List.First([name])})': top | Di
  'Table.Group(people, {}, {{"n", each List.Count(List.Distinct([team]))}, {"s", each List.StandardDeviation([id]) > 1.29}})': n,s | 3,True
  'Table.Pivot(Table.SelectColumns(people, {"team", "pay"}), {"b", "a", "c"}, "team", "pay", List.Sum)': b,a,c | 9,40,null
  'Table.Pivot(teams, {"z"}, "team", "title")': z | Zeta
  'Table.UnpivotOtherColumns(Table.Range(people, 1, 2), {"id", "name"}, "k", "v")': id,name,k,v | 2,bob,team,b | 2,bob,pay,9
  'Table.Join(ids(people, "team"), "team", teams, "team")': id,team,title | 1,a,Alpha | 3,null,None | 4,a,Alpha
  'Table.Join(ids(people, "team"), "team", teams, "team", null, null, {Value.NullableEquals})': id,team,title | 1,a,Alpha | 4,a,Alpha
  'titles(null)': id,t | 1,Alpha | 2,null | 3,None | 4,Alpha
  'titles(JoinKind.Inner)': id,t | 1,Alpha | 3,None | 4,Alpha
  'titles(JoinKind.RightOuter)': id,t | 1,Alpha | 3,None | 4,Alpha | null,Zeta
  'titles(JoinKind.FullOuter)': id,t | 1,Alpha | 2,null | 3,None | 4,Alpha | null,Zeta
  'titles(JoinKind.LeftAnti)': id,t | 2,null
  ? 'Table.ExpandTableColumn(Table.RemoveColumns(Table.AddJoinColumn(teams, "team", people, "team", "p"), "team"),
    "p", {"name", "absent"})'
  : title,name,absent | Alpha,Ann,null | Alpha,Di,null | None,Cy,null | Zeta,null,null
  'Table.Join(teams, "team", Table.PrefixColumns(teams, "o"), "o.team", JoinKind.RightAnti)': team,title,o.team,o.title

refused by check:
  'Table.Transpose(people)': "step 'Result', line 6, column 12: Table.Transpose is not supported"
  'Table.AddColumn(people, "x", each Number.Factorial([id]))': 'column 46: Number.Factorial is not supported'
  'Table.TransformColumnNames(people, Text.Uper)': Did you mean 'Text.Upper'
  'Table.AddColumn(people, "x", each try 1 otherwise 2)': '`try` is not supported'
  'Table.AddColumn(people "x")': "step 'Result', line 6, column 35: unexpected"
  'Table.FirstN(people, each [id] < 2)': a function as an argument of Table.FirstN is not supported
  'Table.FirstN(peeple, 1)': Did you mean 'people'
  'Table.FirstN(people)': takes 2 arguments, not 1
  'Table.FirstN("people", 1)': a table is expected here, not text
  'Table.Sort(ids(people), "Id")': unknown column 'Id'
  'Table.Group(people, {}, {}, GroupKind.Local)': GroupKind.Local is not supported
  'Table.Group(people, {"team"}, {{"all", each _, type table [id = number, a b = nullable text]}})': a group of rows as the value of a cell
  'Table.TransformColumnTypes(people, {"id", type text}, "xx")': the culture 'xx' is not supported
  'Table.AddColumn(people, "x", each Date.ToText([id], "D"))': the standard format 'D' is not supported
  'Table.AddColumn(people, "x", each Table.RowCount(people))': Table.RowCount of
  'Table.Pivot(people, List.Distinct(people[team]), "team", "pay")': a table's column as a list is not supported
  'Table.Skip(Result)': depends on itself
  'let f = (t) => @f(t) in f(people)': too deeply
  'Table.Skip(Csv.Document(Web.Contents("https://example.invalid/a.csv")))': this source has no dataset
  'Table.Skip(Sql.Database("s", "d", [Query = "select 1"]))': the option 'Query' of Sql.Database is not supported

refused by a run:
  'Table.SelectRows(people, each [Name] = "Ann")': "step 'Result', line 6, column 42: unknown column 'Name'"
  'Table.RemoveColumns(people, "age")': 'Its columns are: id, name, team, pay.'
  'Table.AddColumn(people, "id", each 1)': more than one column is called 'id'
  'Table.Join(people, "team", teams, "team", JoinKind.LeftOuter)': more than one column is called 'team'
  'Table.SelectRows(people, each [name])': a condition must be logical, not text
  'Table.Pivot(Table.SelectColumns(people, {"team", "pay"}), {"a"}, "team", "pay")': several values for one cell
