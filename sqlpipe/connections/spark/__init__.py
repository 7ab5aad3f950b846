"""Spark, and so Databricks, over Spark Connect."""
