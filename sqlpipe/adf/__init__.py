"""The front end for Azure Data Factory (ADF) exports."""
