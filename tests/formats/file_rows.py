"""Loads a file into the table `t`, to see what was read."""


def read(shop, path, **options):
    shop.copy({"path": path, **options}, {"table": "t"}, mode="replace", allow_empty=True)
    return shop.sql("from t")


def failure(shop, path, **options):
    return str(shop.copy({"path": path, **options}, {"table": "t"}, mode="replace", ok=False).error)


def write(shop, sql, to, ok=True, **options):
    return shop.copy(
        {"query": sql}, to if isinstance(to, dict) else {"path": to}, ok=ok, **options or {"mode": "replace"}
    )


def types(shop):
    return {name: kind for name, kind, *_ in shop.sql("describe t")}
