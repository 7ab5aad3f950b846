# Each case's script follows these sources, and `rows` are those of its last step, under their column names.
# They are compared in order if the case says `ordered`. The values are model-derived, from ADF's documentation.
sources:
  people: >-
    select * from (values (1, 'Ann', 'a', 30.5), (2, 'bob', 'a', 20), (3, 'Cy', 'b', null), (4, null, null, 20))
    t(id, name, team, pay)
  teams: select * from (values ('a', 'Alpha', 1), ('a', 'Again', 2), ('c', 'Gamma', 3)) t(team, title, id)
  texts: select * from (values ('7.9', '2020-02-30', 'x'), (' 12', '2020-02-29', 'y'), ('no', null, 'z')) t(n, day, other)
  orders: >-
    select * from (values
      ('A', {'trade': true, 'orders': [{'id': 1, 'items': [{'sku': 'p'}, {'sku': 'q'}]}, {'id': 2, 'items': []}]}, ['x', 'y']),
      ('B', {'trade': false, 'orders': []}, [])) t(firm, goods, tags)

cases:
  declared types win, and drifted columns follow:
    script: "source(output(DAY as date, n as integer, absent as long), allowSchemaDrift: true) ~> texts"
    rows: [[DAY, n, absent, other], [null, 7, null, x], ["2020-02-29", 12, null, y], [null, null, null, z]]
  without drift only declared columns are read:
    script: "source(output(other as string), allowSchemaDrift: false, limit: 2) ~> texts"
    rows: [[other], [x], [y]]
  a pattern makes members of a structure:
    script: >-
      people filter(id == 1) ~> f f derive(s = @(id, each(match(type == 'string'), $$ + '_' = upper($$)))) ~> d
      d select(mapColumn(s)) ~> out
    rows: [[s], [{id: 1, name_: ANN, team_: A}]]
  a format given to the clock is no zone:
    script: teams aggregate(n = countIf(currentDate('MM/dd/yyyy') == currentDate())) ~> out
    rows: [[n], [3]]
  with repeated inputs skipped, a name means the first:
    script: >-
      people, teams join(people@id == teams@id + 3) ~> j
      j select(mapColumn(id, other = teams@id), skipDuplicateMapInputs: true) ~> out
    rows: [[id, other], [4, 1]]
  unfold gives a row for each item:
    script: orders derive(tag = upper(unfold(tags))) ~> d d select(mapColumn(firm, tag)) ~> out
    rows: [[firm, tag], [A, X], [A, Y], [B, null]]
  a range of times counts milliseconds:
    script: >-
      people derive(at = addDays(toDate('2020-01-01'), id * id * 10)) ~> d
      d window(asc(at, true), startRange: -(days(50)), endRange: 0L, rangeSpecified: true, n = sum(id)) ~> w
      w select(mapColumn(id, n)) ~> out
    rows: [[id, n], [1, 1], [2, 3], [3, 5], [4, 4]]
  select renames, drops and repeats:
    script: people filter(id == 1) ~> f f select(mapColumn(key = id, name, again = id)) ~> out
    rows: [[key, name, again], [1, Ann, 1]]
  rules see name, type and position:
    script: >-
      people filter(id == 1) ~> f
      f select(mapColumn(each(match(type == 'string' && position > 2), 'text_' + $$ = $$), each(match(name == 'pay')))) ~> out
    rows: [[text_team, pay], [a, 30.5]]
  a regex rule has its groups:
    script: people filter(id == 1) ~> f f select(mapColumn(each(patternMatch(`^(.)am`), $1 + '_' = $$))) ~> out
    rows: [[n_], [Ann]]
  a decimal matches by its bare name or in full:
    script: >-
      people filter(id == 1) ~> f
      f select(mapColumn(each(match(type == 'decimal'), 'bare' = $$), each(match(startsWith(type, 'decimal(')), 'full' = $$))) ~> out
    rows: [[bare, full], [30.5, 30.5]]
  a rule reaches into a structure:
    script: orders select(mapColumn(each(goods, match(name == 'trade'), $0 = $$))) ~> out
    rows: [[goods.trade], [true], [false]]
  derive reads the input's value of a column that it overwrites:
    script: people filter(id == 1) ~> f f derive(id = id + 10, was = id, each(match(type == 'string'), $$ = upper($$))) ~> out
    rows: [[id, name, team, pay, was], [11, ANN, A, 30.5, 1]]
  derive uses a column that it has just made, and locals in any order:
    script: >-
      teams filter(id == 3) ~> f
      f derive(a = id * 2, b = A + :big, c = b + a, big := :small * 10, small := id) ~> out
    rows: [[team, title, id, a, b, c], [c, Gamma, 3, 6, 36, 42]]
  a column that is used again is computed once:
    script: people derive(u = uuid(), same = u == u) ~> d d aggregate(groupBy(same), n = countDistinct(u)) ~> out
    rows: [[same, n], [true, 4]]
  a null condition drops the row:
    script: people filter(pay > 20 || name == 'zz') ~> f f select(mapColumn(id)) ~> out
    rows: [[id], [1]]
  aggregate with computed keys and a pattern:
    script: people aggregate(groupBy(has = !isNull(team)), n = count(), each(match(name == 'id'), $$ + '_sum' = sum($$))) ~> out
    rows: [[has, n, id_sum], [true, 3, 6], [false, 1, 4]]
  first, last and collect follow a sort:
    script: people sort(desc(id, true)) ~> s s aggregate(a = first(id), z = last(id), ids = collect(id)) ~> out
    rows: [[a, z, ids], [4, 1, [4, 3, 2, 1]]]
  a pattern does not repeat a key:
    script: teams aggregate(groupBy(team), each(match(true()), $$ = first($$))) ~> out
    rows: [[team, title, id], [a, Alpha, 1], [c, Gamma, 3]]
  left join, with qualified names:
    script: >-
      people, teams join(people@team == teams@team, joinType: 'left') ~> j
      j select(mapColumn(p = people@id, t = teams@id)) ~> out
    rows: [[p, t], [1, 1], [1, 2], [2, 1], [2, 2], [3, null], [4, null]]
  outer join:
    script: >-
      people, teams join(people@id == teams@id + 2, joinType: 'outer') ~> j
      j select(mapColumn(p = people@id, t = teams@id)) ~> out
    rows: [[p, t], [1, null], [2, null], [3, 1], [4, 2], [null, 3]]
  right join:
    script: >-
      people, teams join(name == title, joinType: 'right') ~> j j select(mapColumn(name, title)) ~> out
    rows: [[name, title], [null, Alpha], [null, Again], [null, Gamma]]
  a cross join keeps its condition:
    script: >-
      people, teams join(people@id > teams@id + 1, joinType: 'cross') ~> j j aggregate(n = count()) ~> out
    rows: [[n], [3]]
  a stream joins a branch of itself:
    script: >-
      people select(mapColumn(id, name)) ~> next
      next, people join(people@id + 1 == next@id, joinType: 'inner') ~> j
      j select(mapColumn(a = people@name, b = next@name)) ~> out
    rows: [[a, b], [Ann, bob], [bob, Cy], [Cy, null]]
  after a join, repeats are skipped and a rule can ask for a stream:
    script: >-
      people, teams join(id == id, joinType: 'inner') ~> j j filter(people@id == 3) ~> f
      f select(mapColumn(each(match(stream == 'teams')), each(match(true()))), skipDuplicateMapOutputs: true) ~> out
    rows: [[team, title, id, name, pay], [c, Gamma, 3, Cy, null]]
  lookup takes one match, and says whether it found any:
    script: >-
      people, teams lookup(people@team == teams@team, multiple: false, pickup: 'first', asc(title, true)) ~> l
      l derive(found = isMatch()) ~> d d select(mapColumn(people@id, title, found)) ~> out
    rows: [[id, title, found], [1, Again, true], [2, Again, true], [3, null, false], [4, null, false]]
  lookup takes the last match:
    script: >-
      people, teams lookup(people@team == teams@team, multiple: false, pickup: 'last', asc(title, true)) ~> l
      l filter(isMatch()) ~> f f select(mapColumn(title)) ~> out
    rows: [[title], [Alpha], [Alpha]]
  a lookup keeps rows that an earlier one multiplied:
    script: >-
      people sort(asc(id, true)) ~> s s, teams lookup(people@team == teams@team, multiple: true) ~> many
      many, texts lookup(other == 'x', multiple: false, pickup: 'any') ~> one one aggregate(n = count()) ~> out
    rows: [[n], [6]]
  exists:
    script: >-
      people, teams exists(people@team == teams@team, negate: false) ~> e e select(mapColumn(id)) ~> out
    rows: [[id], [1], [2]]
  not exists keeps a null key:
    script: >-
      people, teams exists(people@team == teams@team, negate: true) ~> e e select(mapColumn(id)) ~> out
    rows: [[id], [3], [4]]
  union by name fills and widens:
    script: >-
      a, b union(byName: true) ~> out
      teams filter(id == 3) ~> t t select(mapColumn(id, title)) ~> a texts filter(other == 'z') ~> x x select(mapColumn(other, ID = n)) ~> b
    rows: [[id, title, other], ["3", Gamma, null], ["no", null, z]]
  union by position keeps repeats:
    script: >-
      texts select(mapColumn(other)) ~> a texts select(mapColumn(b = other)) ~> b a, b union(byName: false) ~> u u aggregate(n = count(other)) ~> out
    rows: [[n], [6]]
  a split sends a row down its first match, and a null down the rest:
    script: >-
      people split(pay > 25, pay > 10, disjoint: false) ~> s@(high, some, rest)
      s@high derive(b = 'high') ~> h s@some derive(b = 'some') ~> m s@rest derive(b = 'rest') ~> r
      h, m, r union(byName: true) ~> u u select(mapColumn(id, b)) ~> out
    rows: [[id, b], [1, high], [2, some], [3, rest], [4, some]]
  a disjoint split sends it down every match:
    script: >-
      people split(pay > 25, pay > 10, disjoint: true) ~> s@(high, some, rest) s@some, s@rest union(byName: true) ~> u u select(mapColumn(id)) ~> out
    rows: [[id], [1], [2], [3], [4]]
  sort puts nulls where it is told, and ties keep their order:
    ordered: true
    script: people sort(desc(pay, true)) ~> s s filter(id > 0) ~> f f select(mapColumn(id)) ~> out
    rows: [[id], [3], [1], [2], [4]]
  sort may ignore case:
    ordered: true
    script: >-
      people sort(asc(name, false), caseInsensitive: true) ~> s s select(mapColumn(name)) ~> out
    rows: [[name], [Ann], [bob], [Cy], [null]]
  rank, plain and dense:
    script: >-
      people rank(desc(pay, false), output(r as long)) ~> a a rank(desc(pay, false), output(d as long), dense: true) ~> b
      b select(mapColumn(id, r, d)) ~> out
    rows: [[id, r, d], [1, 1, 1], [2, 2, 2], [3, 4, 3], [4, 2, 2]]
  keys follow a sort, through a join:
    script: >-
      people sort(desc(id, true)) ~> s s, texts join(other == 'x', joinType: 'inner') ~> j
      j keyGenerate(output(k as long), startAt: 10L, stepValue: 5L) ~> k k select(mapColumn(id, k)) ~> out
    rows: [[id, k], [4, 10], [3, 15], [2, 20], [1, 25]]
  a window runs up to the row, unless it has offsets:
    script: >-
      people window(over(isNull(team)), asc(id, true), so_far = sum(id), n = rowNumber(), before = lag(id, 1)) ~> a
      a window(asc(id, true), startRowOffset: -1L, endRowOffset: 1L, near = sum(id)) ~> b
      b select(mapColumn(id, so_far, n, before, near)) ~> out
    rows: [[id, so_far, n, before, near], [1, 1, 1, null, 3], [2, 3, 2, 1, 6], [3, 6, 3, 2, 9], [4, 4, 1, null, 7]]
  pivot by listed values:
    script: >-
      people pivot(groupBy(big = id > 2), pivotBy(team, ['a', null]), n = count(), top = max(id), columnNaming: '$V_$N', lateral: true) ~> out
    rows: [[big, a_n, null_n, a_top, null_top], [false, 2, null, 2, null], [true, null, 1, null, 4]]
  pivot by the values in the data:
    script: >-
      people derive(size = id * 4) ~> d d pivot(pivotBy(size), {} = sum(id), columnNaming: 'n$N$V') ~> out
    rows: [[n4, n8, n12, n16], [1, 2, 3, 4]]
  unpivot:
    script: >-
      people filter(id > 2) ~> f
      f unpivot(output(what as string, value as string), ungroupBy(id, pay), lateral: true, ignoreNullPivots: true) ~> out
    rows: [[id, pay, what, value], [3, null, name, Cy], [3, null, team, b]]
  flatten keeps a row for an empty array:
    script: orders foldDown(unroll(goods.orders.items), mapColumn(firm, goods.orders.id, sku = goods.orders.items.sku)) ~> out
    rows: [[firm, id, sku], [A, 1, p], [A, 1, q], [A, 2, null], [B, null, null]]
  flatten drops a row whose root is empty:
    script: orders foldDown(unroll(goods.orders.items, goods.orders), mapColumn(firm, id = goods.orders.id)) ~> out
    rows: [[firm, id], [A, 1], [A, 1], [A, 2]]
  an array that is not unrolled stays one:
    script: orders foldDown(unroll(goods.orders, goods.orders), mapColumn(skus = goods.orders.items.sku, tags)) ~> out
    rows: [[skus, tags], [[p, q], [x, y]], [[], [x, y]]]
  several arrays give every pair:
    script: orders foldDown(unrollMultiple(tags, goods.orders), mapColumn(tags, goods.orders.id)) ~> out
    rows: [[tags, id], [x, 1], [x, 2], [y, 1], [y, 2], [null, null]]
  parse JSON, and bad JSON is null:
    script: >-
      teams derive(j = iif(id == 1, '{"a": 1.9, "b": {"c": ["x"]}}', '{')) ~> d d filter(id < 3) ~> f
      f parse(p = j ? (a as integer, b as (c as string[])), format: 'json', documentForm: 'singleDocument') ~> p
      p select(mapColumn(p)) ~> out
    rows: [[p], [{a: 1, b: {c: [x]}}], [null]]
  parse delimited text:
    script: >-
      teams filter(id == 1) ~> f
      f parse(p = 'n|t|e\n7|"a|""b"|' ? (n as integer, t as string, e as string), format: 'delimited', columnDelimiter: '|', columnNamesAsHeader: true) ~> p
      p select(mapColumn(p)) ~> out
    rows: [[p], [{n: 7, t: 'a|"b', e: null}]]
  stringify:
    script: >-
      people filter(id == 3) ~> f f derive(s = @(id = id, name = name + ',', pay = pay)) ~> d
      d stringify(j = s ? string, format: 'json') ~> a a stringify(c = s ? string, format: 'delimited') ~> b b select(mapColumn(j, c)) ~> out
    rows: [[j, c], ['{"id":3,"name":"Cy,"}', '3,"Cy,",']]
  cast marks what it could not read:
    script: >-
      texts cast(output(n as integer), errors: true) ~> c c derive(bad = isError()) ~> d d select(mapColumn(n, bad)) ~> out
    rows: [[n, bad], [7, false], [12, false], [null, true]]
  assert marks rows:
    script: >-
      people, teams assert(expectTrue(pay > 20, true, 'pay', null, 'low: ' + toString(id)), expectUnique(team, false, 'one'),
      expectExists(people@team == teams@team, true, 'team')) ~> a
      a derive(pay = hasError('pay'), one = hasError('one'), team = hasError('team')) ~> d d select(mapColumn(id, pay, one, team)) ~> out
    rows: [[id, pay, one, team], [1, false, true, false], [2, true, true, false], [3, false, false, true], [4, true, false, false]]
  alter row takes the first match, and a union keeps the marks:
    script: >-
      people alterRow(deleteIf(id == 1), updateIf(id < 3), upsertIf(id == 3)) ~> a a, teams union(byName: true) ~> u
      u aggregate(i = countIf(isInsert()), u = countIf(isUpdate()), s = countIf(isUpsert()), d = countIf(isDelete())) ~> out
    rows: [[i, u, s, d], [4, 1, 1, 1]]
  cache sinks are looked up:
    script: >-
      teams sink(store: 'cache', format: 'inline', keys: ['id']) ~> byId
      teams aggregate(top = max(id)) ~> m m sink(store: 'cache', format: 'inline') ~> most
      people derive(title = byId#lookup(id).title, next = id + most#output().top) ~> d d select(mapColumn(title, next)) ~> out
    rows: [[title, next], [Alpha, 4], [Again, 5], [Gamma, 6], [null, 7]]
  byName finds a drifted column, or gives null:
    script: >-
      source(output(n as string), allowSchemaDrift: true) ~> texts
      texts derive(a = toString(byName('OTHER')), b = toInteger(byName('nothing'))) ~> d d select(mapColumn(a, b)) ~> out
    rows: [[a, b], [x, null], [y, null], [z, null]]
  odd names stay names:
    script: >-
      teams filter(id == 3) ~> f f select(mapColumn({it's "x"; --} = id, {select} = title, {null} = team)) ~> s
      s derive({a.b} = {it's "x"; --} + 1, n = {null}) ~> out
    rows: [['it''s "x"; --', select, "null", a.b, n], [3, Gamma, c, 4, c]]

mistakes:
  - script: "people derive(x = (id + ) ~> d"
    says: ["step 'd'", "line 5, column 25", "unexpected ')'"]
  - script: "source(output(id as integer), allowSchemaDrift: true) ~> people people derive(x = nome) ~> d"
    says: ["step 'd'", "unknown column 'nome'", "columns are: id"]
  - script: people derive(x = frobnicate(1)) ~> d
    says: ["step 'd'", frobnicate]
  - script: "people filter(true(), caseless: true) ~> f"
    says: ["the option 'caseless' of filter() is not supported"]
  - script: "people, teams join(true(), matchType: 'fuzzy') ~> j"
    says: ["matchType: 'fuzzy' is not supported"]
  - script: "people parse(p = name ? (a as string), format: 'xml') ~> p"
    says: ["format: 'xml' is not supported"]
  - script: people call(mapColumn(id)) ~> c
    says: [an external call is not supported]
  - script: peple filter(true()) ~> f
    says: ["unknown stream 'peple'", "Did you mean 'people'"]
  - script: b filter(true()) ~> a a filter(true()) ~> b
    says: [form a cycle]
  - script: people filter(true()) ~> a people filter(false()) ~> A
    says: ["another step is also called 'A'"]
  - script: people join(true()) ~> j
    says: ["join() takes 2 streams, not 1"]
  - script: people split(true(), false()) ~> s@(a)
    says: [2 conditions and 1 branches]
  - script: "people derive(x = :a, a := :b, b := :a) ~> d"
    says: [depends on itself]
  - script: people sink() ~> nowhere
    says: ["step 'nowhere'", this sink has no dataset]
  - script: "people compose(composition: 'lost') ~> c@(out)"
    says: ["unknown flowlet 'lost'"]
