"""The write path on Spark, where rows stay on the cluster and no transaction spans two statements."""
