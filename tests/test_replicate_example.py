"""examples/replicate: a catalogue and checkpoints in Azure Table, Postgres as the source, and Blob as the lake."""

import datetime as dt
import io
import json
import shutil
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from azure.data.tables import TableServiceClient
from conftest import ROOT, Shop


def day(number, hour=10, microsecond=0):
    return dt.datetime(2024, 1, number, hour, 0, 0, microsecond, dt.UTC)


@pytest.mark.parametrize("form", ["native", "export"])
def test_a_failed_copy_leaves_its_checkpoint_and_loses_nothing(form, tmp_path, postgres, in_blob, azurite_table):
    shop = Shop(tmp_path)
    native = shutil.copytree(ROOT / "examples/replicate", tmp_path / "replicate")
    tables = TableServiceClient.from_connection_string(azurite_table.connection_string)
    tables.delete_table("checkpoints")
    storage = f"{azurite_table.connection_string}BlobEndpoint={in_blob.service.url}"
    places = {"erp_host": "127.0.0.1", "erp_port": postgres.server.port, "erp_database": postgres.name}
    places |= {"lake_container": in_blob.name}
    secrets = {"VAULT_STORAGE": storage, "VAULT_ERP_PASSWORD": postgres.profile["password"]}
    env = {name.upper(): str(value) for name, value in places.items()} | secrets

    def replicate(code=0):
        where = ("--vars", json.dumps(places)) if form == "export" else ()
        folder = native / "factory" if form == "export" else native
        reply = shop.cli("run", "replicate", "--json", *where, folder=folder, env=env, code=code)
        assert not any(secret in reply.out + reply.err for secret in (azurite_table.key, env["VAULT_ERP_PASSWORD"]))
        return {
            each["RowKey"]: each.get("loaded_to") for each in tables.get_table_client("checkpoints").list_entities()
        }

    def lake(table):
        names = (blob.name for blob in in_blob.client.list_blobs(f"sales/{table}/") if blob.name.endswith(".parquet"))
        files = (pq.read_table(io.BytesIO(in_blob.client.download_blob(name).readall())) for name in names)
        return sorted(tuple(row.values()) for file in files for row in file.to_pylist())

    shop.cli("run", "setup", folder=native, env=env)
    assert replicate() == {"customers": day(2, 9), "orders": day(3, 10, 1)}
    assert lake("customers") == [(1, "Corner shop", day(1, 9)), (2, "Market stall", day(2, 9))]
    orders = lake("orders")

    postgres.sql(
        "insert into sales.customers values (3, 'Kiosk', null, '2024-01-04 10:00Z');"
        "insert into sales.orders values (3, 3, 1.05, '2024-01-05 10:00Z');"
        "alter table sales.orders rename total to amount"
    )
    assert replicate(code=1) == {"customers": day(4), "orders": day(3, 10, 1)}
    assert (len(lake("customers")), lake("orders")) == (3, orders)

    postgres.sql("alter table sales.orders rename amount to total")
    assert replicate() == {"customers": day(4), "orders": day(5)}
    assert (len(lake("customers")), lake("orders")) == (3, [*orders, (3, 3, Decimal("1.05"), day(5))])
    assert len(orders) == 2
