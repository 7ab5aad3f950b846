# Each case is a file, the settings it is read with, and either its table or words from its error.
# A table is its columns, then its rows as DuckDB prints them, with ~ for NULL.

same_as_clean:
  table: ["id BIGINT|name VARCHAR|amount DECIMAL(18,2)", 1|Ann|1234.50, 2|~|-0.25]
  files:
    clean: "id,name,amount\n1,Ann,1234.50\n2,,-0.25\n"
    semicolons: "id;name;amount\n1;Ann;1234.50\n2;;-0.25\n"
    tabs: "id\tname\tamount\n1\tAnn\t1234.50\n2\t\t-0.25\n"
    pipes: "id|name|amount\n1|Ann|1234.50\n2||-0.25\n"
    byte order mark: "\ufeff\"id\",name,amount\n1,Ann,1234.50\n2,,-0.25\n"
    crlf: "id,name,amount\r\n1,Ann,1234.50\r\n2,,-0.25\r\n"
    cr: "id,name,amount\r1,Ann,1234.50\r2,,-0.25\r"
    mixed endings: "id,name,amount\r\n1,Ann,1234.50\n2,,-0.25\r"
    doubled returns: "id,name,amount\r\r\n1,Ann,1234.50\r\r\n2,,-0.25\r\r\n"
    no last ending: "id,name,amount\n1,Ann,1234.50\n2,,-0.25"
    blank lines: "\n\nid,name,amount\n\n1,Ann,1234.50\n\n2,,-0.25\n\n\n"
    line of spaces: "id,name,amount\n1,Ann,1234.50\n  \n2,,-0.25\n"
    bare separators: "id,name,amount\n,,\n1,Ann,1234.50\n , ,\n2,,-0.25\n,,,,\n"
    too few separators: "id,name,amount\n1,Ann,1234.50\n2,,-0.25\n,\n"
    title: "Sales, to date\n\nid,name,amount\n1,Ann,1234.50\n2,,-0.25\n"
    padded title: "Sales;;\n;;\nid;name;amount\n1;Ann;1234.50\n2;;-0.25\n"
    quoted title: "\"Sales\" report\nid,name,amount\n1,Ann,1234.50\n2,,-0.25\n"
    export details: "# Exported: 2024-01-01\n# By: x\nid,name,amount\n1,Ann,1234.50\n2,,-0.25\n"
    labelled details: "Report:,Sales,\nDate:,2024-01-01,\nid,name,amount\n1,Ann,1234.50\n2,,-0.25\n"
    details set apart: "Account;12345;\nOwner;Ann;\n;;\nid;name;amount\n1;Ann;1234.50\n2;;-0.25\n"
    sep line: "sep=;\r\nid;name;amount\r\n1;Ann;1234,50\r\n2;;-0,25\r\n"
    spaces in names: " id ,name\u00a0,amount \n1,Ann,1234.50\n2,,-0.25\n"
    space after delimiter: "id, name, amount\n1, Ann, 1234.50\n2, , -0.25\n"
    spaces around numbers: "id,name,amount\n 1 ,Ann,\u00a01234.50\n2,,-0.25 \n"
    delimiter ends each line: "id,name,amount,\n1,Ann,1234.50,\n2,,-0.25,\n"
    delimiter ends each row: "id,name,amount\n1,Ann,1234.50,\n2,,-0.25,\n"
    all in quotes: "\"id\",\"name\",\"amount\"\n\"1\",\"Ann\",\"1234.50\"\n\"2\",\"\",\"-0.25\"\n"
    decimal commas: "id;name;amount\n1;Ann;1234,5\n2;;-0,25\n"
    thousands commas: "id,name,amount\n1,Ann,\"1,234.50\"\n2,,-0.25\n"
    thousands points: "id;name;amount\n1;Ann;1.234,50\n2;;-0,25\n"
    thousands spaces: "id;name;amount\n1;Ann;1\u202f234,50\n2;;-0,25\n"
    thousands apostrophes: "id;name;amount\n1;Ann;1'234.50\n2;;-.25\n"
    brackets: "id,name,amount\n1,Ann,+1234.50\n2,,(0.25)\n"
    trailing minus: "id,name,amount\n1,Ann,1234.50\n2,,0.25-\n"
    typographic minus: "id,name,amount\n1,Ann,1234.50\n2,,\u22120.25\n"

same_dates:
  table: [day DATE|at TIMESTAMP, 2024-04-03|2024-04-03 15:04:00, 2024-01-31|2024-01-02 00:00:00]
  files:
    iso: "day,at\n2024-04-03,2024-04-03T15:04\n2024-01-31,2024-01-02\n"
    day first: "day,at\n03/04/2024,03/04/2024 15:04:00\n31/01/2024,02/01/2024\n"
    month first: "day,at\n4/3/2024,4/3/2024 3:04 PM\n1/31/2024,1/2/2024 12:00 AM\n"
    dots: "day;at\n3.4.2024;03.04.2024 15:04\n31.01.2024;02.01.2024 00:00\n"
    dashes: "day,at\n03-04-2024,03-04-2024 15:04\n31-01-2024,02-01-2024 0:00\n"
    year first: "day,at\n2024/04/03,2024/4/3 15:04\n2024/01/31,2024/1/2 00:00\n"
    month names: "day,at\n3 Apr 2024,03-APR-2024 15:04\n31 January 2024,02-JAN-2024\n"
    month name first: "day;at\nApr 3, 2024;Apr 3 2024 3:04 PM\nJanuary 31, 2024;Jan 2 2024\n"

tables:
  codes stay text:
    file: "zip,phone,spaced,gene,address\n00501,+4930123,501 234 567,12E3,192.168.100.200\n10001,+1555,601 234 567,7,192.168.100.201\n"
    table:
      - zip VARCHAR|phone VARCHAR|spaced VARCHAR|gene VARCHAR|address VARCHAR
      - 00501|+4930123|501 234 567|12E3|192.168.100.200
      - 10001|+1555|601 234 567|7|192.168.100.201
  addresses of unlike lengths stay text:
    file: "host\n192.168.100.200\n10.100.200.123\n"
    table: [host VARCHAR, 192.168.100.200, 10.100.200.123]
  details above two columns:
    file: "Report:,Sales\n\nid,name\n1,Ann\n"
    table: [id BIGINT|name VARCHAR, 1|Ann]
  names that end in colons:
    file: "Name:,City:\nAnn,Rome\nBo,7\n"
    table: ["Name: VARCHAR|City: VARCHAR", Ann|Rome, Bo|7]
  long numbers stay exact:
    file: "a,b,c\n12345678901234567890,9223372036854775807,0.30000000000000004\n1,1,12\n"
    table: ["a DECIMAL(38,0)|b BIGINT|c DECIMAL(38,17)", 12345678901234567890|9223372036854775807|0.30000000000000004, 1|1|12.00000000000000000]
  too long for any number:
    file: "a\n123456789012345678901234567890123456789\n"
    table: [a VARCHAR, "123456789012345678901234567890123456789"]
  exponents:
    file: "a,b\n1.5e-07,1e+20\n2,12345678901234567\nNaN,1\n"
    table: [a DOUBLE|b VARCHAR, 1.5e-07|1e+20, 2.0|12345678901234567, nan|1]
  other types:
    file: "a,b,c,d\nTRUE,10:00:01,2024-01-01T10:00+02:00,2024-01-01 10:00:00.1234567\nfalse,,2024-01-01 10:00:00 +0100,\n"
    table:
      - a BOOLEAN|b TIME|c TIMESTAMP WITH TIME ZONE|d TIMESTAMP_NS
      - true|10:00:01|2024-01-01 08:00:00+00|2024-01-01 10:00:00.1234567
      - false|~|2024-01-01 09:00:00+00|~
  plain values:
    file: "a,b,c,d,e\ntrue,2024-02-29,2024-01-01T10:00:00.5,-1234567890123456.5,-12345678901234567.5\nfalse,,,0,0\n"
    table:
      - a BOOLEAN|b DATE|c TIMESTAMP|d DECIMAL(18,1)|e DECIMAL(38,1)
      - true|2024-02-29|2024-01-01 10:00:00.5|-1234567890123456.5|-12345678901234567.5
      - false|~|~|0.0|0.0
  an impossible date is text: {file: "a\n2024-01-01\n2023-02-29\n", table: [a VARCHAR, "2024-01-01", "2023-02-29"]}
  a word among numbers is text: {file: "a\n1\nn/a\n", table: [a VARCHAR, "1", n/a]}
  quoted line breaks:
    file: "id,\"long\nname\"\r\n1,\"a\nb, \"\"c\"\"\"\r\n2,\"\"\r\n3, d \r\n4,5\" wide\r\n"
    table: [id BIGINT|long name VARCHAR, "1|a\nb, \"c\"", "2|", "3| d ", "4|5\" wide"]
  quoted line breaks survive tidying:
    file: "id,name\n1,\"a\r\nb\"\r\n2,\"\"\n"
    table: [id BIGINT|name VARCHAR, "1|a\r\nb", "2|"]
  duplicate and empty names:
    file: "a,A,,a_1,b\nv,w,x,y,z\n"
    table: [a VARCHAR|A_2 VARCHAR|column2 VARCHAR|a_1 VARCHAR|b VARCHAR, v|w|x|y|z]
  an unnamed last column with values: {file: "a,b,\nx,y,z\n", table: [a VARCHAR|b VARCHAR|column2 VARCHAR, x|y|z]}
  an unnamed index: {file: ",v\n0,x\n1,y\n", table: [column0 BIGINT|v VARCHAR, 0|x, 1|y]}
  years as names: {file: "land,2023,2024\nx,1,2\n", table: [land VARCHAR|2023 BIGINT|2024 BIGINT, x|1|2]}
  header only: {file: "a,b\n", table: [a VARCHAR|b VARCHAR]}
  one column with other delimiters: {file: "tags\na;b\nc;d\n", table: [tags VARCHAR, a;b, c;d]}
  a column settles another's decimal mark:
    file: "a;b\n1.234;1,5\n12;2\n"
    table: ["a BIGINT|b DECIMAL(18,1)", 1234|1.5, 12|2.0]
  three decimals among commas: {file: "a,b\n1.234,x\n", table: ["a DECIMAL(18,3)|b VARCHAR", 1.234|x]}
  day and month alike: {file: "a\n01/01/2024\n", table: [a DATE, "2024-01-01"]}
  a company called Total: {file: "name,land\nShell,NL\nTotal,FR\n", table: [name VARCHAR|land VARCHAR, Shell|NL, Total|FR]}
  declared names and types:
    file: "ID ,Zip,Paid,At,Ok\n1.0,501,\"1,200\",2024-01-02 00:00:00,yes\n+2,,1.5e1,,0\n3,,1.25,,\n"
    read: {columns: {id: integer, zip: text, paid: "decimal(8,2)", at: date, ok: boolean}}
    table: ["id INTEGER|zip VARCHAR|paid DECIMAL(8,2)|at DATE|ok BOOLEAN", 1|501|1200.00|2024-01-02|true, 2|~|15.00|~|false, 3|~|1.25|~|~]
  declared dates settle their order: {file: "a\n03/04/2024\n13/04/2024\n", read: {columns: {a: date}}, table: [a DATE, "2024-04-03", "2024-04-13"]}
  declared compact dates: {file: "a\n20240403\n", read: {columns: {a: date}}, table: [a DATE, "2024-04-03"]}
  stated spellings:
    file: "a;b;c\n1.234;03/04/24;2024.04.03-10h\n"
    read: {decimal: ",", date_format: "%d/%m/%y", timestamp_format: "%Y.%m.%d-%Hh"}
    table: [a BIGINT|b DATE|c TIMESTAMP, 1234|2024-04-03|2024-04-03 10:00:00]
  stated thousands: {file: "a;b\n1,234;x\n", read: {thousands: ","}, table: [a BIGINT|b VARCHAR, 1234|x]}
  stated layout:
    file: "x,y\n1,2\na::b\n'it\\'s::'::NA\n'NA':: z \nend\n"
    read: {skip: 2, footer: 1, delimiter: "::", quote: "'", escape: "\\", null_values: [NA], trim: true}
    table: [a VARCHAR|b VARCHAR, "it's::|~", NA|z]
  a row of null words is a row: {file: "a,b\nNA,-\n,\n1,\n", read: {null_values: [NA, "-"]}, table: [a BIGINT|b VARCHAR, ~|~, 1|~]}
  no quotes: {file: "a\tb\n\"x\ty\n", read: {quote: none, delimiter: tab}, table: [a VARCHAR|b VARCHAR, "\"x|y"]}
  no header: {file: "1,x\n2,y\n", read: {header: false}, table: [column0 BIGINT|column1 VARCHAR, 1|x, 2|y]}
  no header, named: {file: "1,x\n", read: {header: false, columns: {n: text, s: text}}, table: [n VARCHAR|s VARCHAR, 1|x]}
  a footer left out: {file: "id,n\n1,2\nTotal,2\n\n", read: {footer: 1}, table: [id BIGINT|n BIGINT, 1|2]}
  a footer that is data: {file: "id,n\nx,2\nTotal,2\n", read: {footer: 0}, table: [id VARCHAR|n BIGINT, x|2, Total|2]}
  windows-1250: {file: "a;b\nŁódź;1\n", saved_as: cp1250, read: {encoding: windows-1250}, table: [a VARCHAR|b BIGINT, Łódź|1]}
  utf-16: {file: "a\tb\r\n東京\t1\r\n", saved_as: utf-16, read: {encoding: utf-16}, table: [a VARCHAR|b BIGINT, 東京|1]}

errors:
  zero bytes: {file: "", words: ["rows.csv: the file is empty"]}
  a short row: {file: "a,b\n\"x\ny\",2\n\n3\n", words: ["rows.csv:5:", "1 cell", rejects]}
  a long row: {file: "a,b\n1,2\n3,4,5\n6,7\n", words: ["rows.csv:3:", "3 cells"]}
  every row too long: {file: "a,b\n1,2,3\n4,5,6\n", words: ["rows.csv:2:", "3 cells"]}
  a comma in the only column: {file: "name\nLee, Ann\nRoe, Bo\n", words: ["rows.csv:2:", "2 cells"]}
  a footer: {file: "a,b\n1,2\n(1 row)\n", words: ["rows.csv:3:", footer]}
  a totals row: {file: "id,x,n\n1,y,2\nTotal,,2\n", words: ["rows.csv:3:", "footer: 1"]}
  a totals row in more words: {file: "id,x,n\n1,y,2\nTotal for May,,2\n", words: ["rows.csv:3:", footer]}
  a note below the totals: {file: "id,x,n\n1,y,2\nTotal,,2\nMade by us,,\n", words: ["rows.csv:4:", footer]}
  an end mark: {file: "id,n\n1,2\nEND,\n", words: ["rows.csv:3:", footer]}
  a padded note: {file: "id,n\n1,2\nSource: our own,\n", words: ["rows.csv:3:", "footer: 1"]}
  a row of units: {file: "id,x,kg\n,,kg\n1,y,2\n", words: ["rows.csv:2:", units]}
  files joined end to end: {file: "a,b\n1,2\na,b\n3,4\n", words: ["rows.csv:3:", repeats the header]}
  an open quote: {file: "a,b\n1,\"x\n2,y\n", words: ["rows.csv:2:", never closes]}
  text after a quote: {file: "a,b\n1,\"x\"y\n", words: ["rows.csv:2:", "quote: none"]}
  no header, unsaid: {file: "1,Ann,2024-01-01\n2,Bo,2024-01-02\n", words: ["rows.csv:1:", "header: false"]}
  a title or a header: {file: "Sales,,\nland,2023,2024\nx,1,2\n", words: ["rows.csv:1:", "skip: 1"]}
  two delimiters: {file: "a,b;c\nx,y;z\n", words: ["'delimiter'"]}
  day or month: {file: "a\n01/01/2024\n03/04/2024\n", words: ["rows.csv:3:", 03/04/2024, date_format]}
  day or month, declared: {file: "a\n03.04.2024\n", read: {columns: {a: date}}, words: ["rows.csv:2:", date_format]}
  a short year: {file: "a\n1/31/24\n", words: ["rows.csv:2:", "'%m/%d/%y'"]}
  thousands or decimals: {file: "a,b\n\"1,234\",x\n", words: ["rows.csv:2:", "'decimal'"]}
  thousands or decimals, among semicolons: {file: "a;b\n12;x\n1.234;x\n", words: ["rows.csv:3:", "'decimal'"]}
  a fraction in an integer: {file: "a\n1\n1.7\n", read: {columns: {a: integer}}, words: ["rows.csv:3:", "'1.7' is not a"]}
  zeros in an integer: {file: "a\n007\n", read: {columns: {a: integer}}, words: ["rows.csv:2:", "'007'"]}
  too large for an integer: {file: "a\n3000000000\n", read: {columns: {a: integer}}, words: ["rows.csv:2:"]}
  a third decimal: {file: "a\n1.005\n", read: {columns: {a: "decimal(9,2)"}}, words: ["rows.csv:2:", "1.005"]}
  an id in a double: {file: "a\n12345678901234567891\n", read: {columns: {a: double}}, words: ["rows.csv:2:"]}
  a time in a date: {file: "a\n2024-01-02 10:00\n", read: {columns: {a: date}}, words: ["rows.csv:2:"]}
  a zone in a timestamp: {file: "a\n2024-01-02 10:00:00+02\n", read: {columns: {a: timestamp}}, words: ["rows.csv:2:"]}
  the year one: {file: "a\n01-02-03\n", read: {columns: {a: date}}, words: ["rows.csv:2:"]}
  not the stated format: {file: "a\n13/04/2024\n04/13/2024\n", read: {columns: {a: date}, date_format: "%d/%m/%Y"}, words: ["rows.csv:3:"]}
  a code page, unsaid: {file: "a\nx\nZoë\n", saved_as: cp1252, words: ["rows.csv:3:", "'encoding'"]}
  utf-16, unsaid: {file: "a,b\n", saved_as: utf-16, words: ["rows.csv:1:", "'encoding'"]}
  utf-16 with no mark: {file: "a,b\n", saved_as: utf-16-le, words: ["rows.csv:1:", "'encoding'"]}
  the wrong encoding: {file: "a\nZoë\n", read: {encoding: ascii}, words: [not ascii text, "'encoding'"]}
  no such encoding: {file: "a\n", read: {encoding: base64}, words: [unknown encoding]}
  a setting of another format: {file: "a\n", read: {sheet: x}, words: ["'sheet' does not apply"]}
  not a pattern: {file: "a\n", read: {date_format: dd/MM/yyyy}, words: [strptime]}
