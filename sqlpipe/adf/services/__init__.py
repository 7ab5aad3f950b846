"""ADF's datasets on REST and Azure Table, with the real service or with what stands in for it."""
