-- Sorts a web server's log into a folder for each month. A second run replaces the months that it finds.
SET hive.exec.dynamic.partition.mode=nonstrict;

DROP TABLE IF EXISTS access_log;
CREATE EXTERNAL TABLE access_log (stamp STRING, client STRING, verb STRING, url STRING, status INT, bytes BIGINT)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ' '
LOCATION '${hiveconf:logs}'
TBLPROPERTIES ('skip.header.line.count' = '1');

DROP TABLE IF EXISTS visits;
CREATE EXTERNAL TABLE visits (seen TIMESTAMP, client STRING, page STRING, campaign STRING, status INT, kilobytes DOUBLE)
PARTITIONED BY (year INT, month INT)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
LOCATION '${hiveconf:visits}';

WITH requests AS (
  SELECT *, from_unixtime(unix_timestamp(stamp, 'dd/MMM/yyyy:HH:mm:ssZ')) AS seen
  FROM access_log
  WHERE verb = 'GET'
)
INSERT OVERWRITE TABLE visits PARTITION (year, month)
SELECT seen, client, lower(split(url, '\\?')[0]), regexp_extract(url, '[?&]from=(\\w+)', 1), status,
       round(bytes / 1024, 1), year(seen), month(seen)
FROM requests;
