# By workload: where its time or memory goes, in a line or two. The page shows it while the workload misses a target.
# `python -m benchmarks --page` rewrites the page after a change here.
small_tables: >
  With no change, start-up is two fifths of the time. A table then takes 14 ms of processor time, two thirds of it in about 15
  small DuckDB statements: sqlpipe reads its last hour again (720 rows here) and compares them, where the floor reads none.
paged_export: >
  Seven tenths of the time go to reading on one connection in key order, while each page commits to a DuckDB file. Only then is the
  Parquet written, in 0.7 s. Unpaged, several connections read while it is written.
wide_files: Start-up is most of the gap. A CSV file this wide is also proven plain by Python's `re`, on one thread.
long_text: A proof that the file is plain reads it once more, and DuckDB's readers run ahead of its writer.
many_files: Each file is opened once more, for its layout, its records or its schema, and JSON and Parquet are copied on one thread.
format_jsonl: &json >
  Start-up adds 0.3 s, which is most of a write's gap. To read, a first scan proves that DuckDB's reader will change no value.
  That costs two thirds of the read itself: 0.2 s for lines, and 0.4 s for an array, which DuckDB scans on one thread.
  DuckDB alone guesses from a sample, and reads amounts as doubles.
format_json: *json
format_xlsx: >
  Start-up takes 0.35 s, and a look at the sheet's size, merged cells and formulas 0.2 s. It is then parsed twice at once
  (0.6 s), since fastexcel rounds a number that it gives as text. Finding the table and its types takes the rest.
format_parquet: Start-up adds 0.3 s, and syncing the file 0.07 s. The `COPY` itself is about as fast as the floor's.
format_partitioned: >
  Start-up adds 0.3 s, and syncing the files 0.06 s. The rest is in the `COPY`, which sqlpipe runs under a low memory limit.
format_xml: >
  Start-up takes 0.3 s, making records of elements 1.5 s, and finding their types and casting them 0.8 s. The floor leaves
  every value as text.
adf_copy: ADF reads text, so each cell is matched and cast. That takes 0.4 s, where the native copy's typed read takes 0.2 s.
memory_files: >
  From CSV to Parquet, DuckDB fills the copy's limit of 192 MB only at the larger size. A limit of 144 MB gives 244 and 263 MB,
  but makes other copies about a tenth slower.
rest: An API's records are saved and then scanned for their types, where the floor takes its types from the first page.
hive_logs: >
  Start-up is 0.3 s of a gap of 0.45 s. Lines are read whole and then cut, to keep Hive's reading of bad ones, and the files are
  synced. With four times the lines, the ratio is 1.3.
azure_table: Start-up adds 0.25 s. Of the read's 0.45 s, a sixth is sqlpipe's, and the rest is the SDK and Azurite.
blob: >
  Start-up adds 0.3 s. An upload's threads spend over 95% of their time at Azurite's socket, and Azurite takes from 3 to 8 s
  for the same 512 MB, whoever sends them.
http: >
  Syncing the file, which the floor does not do, takes 0.7 s, and imports 0.35 s. The rest is the transfer, most of it in
  httpx and the socket.
s3: >
  Imports take 0.4 s, and sending the parts 0.4 s. Then moto takes 1.9 s to join them. It took from 1.1 to 2 s to join parts
  that boto3 alone sent, and why it is quicker for the floor is not known.
models_500: >
  The models' bare SQL is itself only 12.3 times as fast as dbt, which leaves no room for the 0.4 s that imports and reading
  the project take.
dbt_public: For dbt-date, Jinja takes almost half of the time, to compile and render the package's macros. Imports take a fifth.
postgres_to_parquet: >
  Both cores are full. The server needs 1.7 s of processor time to print the rows, and sqlpipe 2.4 s: about 0.3 s to start,
  0.6 s to take the rows from libpq one by one, 0.6 s to parse them, and the rest to write Parquet.
past_the_limit: >
  The gap of 3.6 s is DuckDB's spilling: 1.5 s more in the join of old and new rows, 1.1 s in reading them back to insert
  them, and 0.9 s in staging them and checking their keys.
no_change: >
  Into Parquet, finding that nothing differs reads each file's footer and a row group: about 0.06 s, of a run that is otherwise
  start-up.
