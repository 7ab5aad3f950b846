"""Has Spark run one SELECT from Parquet files into Parquet files."""

import sys

from pyspark.sql.connect.session import SparkSession

url, source, sql, lake = sys.argv[1:]
spark = SparkSession(url)
spark.read.parquet(source).createOrReplaceTempView("events")
spark.sql(sql).write.parquet(lake, partitionBy="kind")
spark.stop()
