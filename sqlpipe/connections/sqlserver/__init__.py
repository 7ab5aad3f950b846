"""SQL Server and Azure SQL, through mssql-python."""
