"""Reads Iceberg tables with pyiceberg: each line of input is a Scan of pyiceberg.go, and gets one line of JSON."""

import base64
import datetime
import decimal
import json
import math
import sys
import traceback
import uuid
from typing import TypedDict

from hdfs_native.fsspec import HdfsFileSystem
from pyarrow.fs import FileSystem, FSSpecHandler, PyFileSystem
from pyiceberg.catalog import load_catalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.table import StaticTable, Table
from pyiceberg.types import IcebergType, ListType, MapType, StructType, UUIDType


class Scan(TypedDict):
    catalog: str
    table: str
    filter: str
    columns: list[str] | None


class FileIO(PyArrowFileIO):
    """Reaches HDFS through hdfs-native, since pyarrow's own client needs libhdfs from a Hadoop distribution."""

    def _initialize_hdfs_fs(self, scheme: str, netloc: str | None) -> FileSystem:
        host, _, port = (netloc or "").partition(":")
        return PyFileSystem(FSSpecHandler(HdfsFileSystem(host, int(port))))


def load(scan: Scan) -> Table:
    properties = {"py-io-impl": "__main__.FileIO"}
    if not scan["catalog"]:
        return StaticTable.from_metadata(scan["table"], properties)
    return load_catalog("tests", uri=scan["catalog"], **properties).load_table(scan["table"])


def as_json(value: object, kind: IcebergType) -> str:
    """Writes a value as Spark's to_json does."""
    match value, kind:
        case dict(), StructType():
            return as_object([(field.name, as_json(value[field.name], field.field_type)) for field in kind.fields])
        case list(), MapType():
            return as_object([(str(key), as_json(item, kind.value_type)) for key, item in value])
        case list(), ListType():
            return "[" + ",".join(as_json(item, kind.element_type) for item in value) + "]"
        case bytes(), UUIDType():
            return json.dumps(str(uuid.UUID(bytes=value)))
        case bytes(), _:
            return json.dumps(base64.b64encode(value).decode())
        case datetime.datetime(), _:
            return json.dumps(value.replace(tzinfo=None).isoformat(" ", "microseconds") + "000")
        case datetime.date() | datetime.time() | uuid.UUID(), _:
            return json.dumps(str(value))
        case decimal.Decimal(), _:
            return format(value, "f")
        case float(), _ if not math.isfinite(value):
            return json.dumps(json.dumps(value))
    return json.dumps(value)


def as_object(members: list[tuple[str, str]]) -> str:
    return "{" + ",".join(f"{json.dumps(name)}:{text}" for name, text in members) + "}"


def answer(request: Scan) -> str:
    try:
        scan = load(request).scan(row_filter=request["filter"] or "true", selected_fields=tuple(request["columns"] or ["*"]))
        row_type = scan.projection().as_struct()
        rows = [as_json(row, row_type) for row in scan.to_arrow().to_pylist()]
        return json.dumps({"rows": rows, "files": len(list(scan.plan_files()))})
    except Exception:
        return json.dumps({"error": traceback.format_exc(limit=-4)})


for line in sys.stdin:
    print(answer(json.loads(line)), flush=True)
