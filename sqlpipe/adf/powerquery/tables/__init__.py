"""M's functions of tables. Each that gives a table is a step."""

from sqlpipe.adf.powerquery.tables import columns, groups, joins, rows, sources

STEPS = {
    name: row for each in (columns, groups, joins, rows, sources) for row in each.STEPS for name in row.names.split()
}
OF_TABLES = {row.names: row for row in groups.FUNCTIONS}
