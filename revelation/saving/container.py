"""A document of JSON types and arrays, in a netCDF file that ArviZ can open."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import h5py
import numpy as np
import xarray as xr

from revelation.arrays import Array
from revelation.display import printable
from revelation.errors import InputError
from revelation.tables.writing import Place, atomic

VERSION = 3
#: Fletcher's checksum makes a damaged file fail to open, rather than give other numbers.
_PACKED = {"zlib": True, "shuffle": True, "fletcher32": True, "_FillValue": None}


def write(path: Place, document: dict[str, Any], draws: xr.DataTree | None) -> None:
    """Arrays of one type lie end to end in one variable, and the JSON says where each is."""
    pools: dict[str, list[Array]] = {}

    def place(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return np.asarray(value).item() if isinstance(value, np.generic) else str(value)
        kind = {"f": "float64", "b": "bool", "u": "uint8"}.get(value.dtype.kind, "int64")
        pool = pools.setdefault(kind, [])
        pool.append(value.astype(kind).ravel())
        return {"$array": kind, "start": sum(map(len, pool[:-1])), "shape": value.shape}

    text = json.dumps(document, default=place)
    pools["document"] = [np.frombuffer(text.encode(), np.uint8)]
    flat = {name: (f"{name}_index", np.concatenate(pool)) for name, pool in pools.items()}
    groups = {"revelation": xr.Dataset({name: v for name, v in flat.items() if len(v[1])})}
    if draws is not None:
        posterior = draws["posterior"].to_dataset().drop_attrs()
        names = [printable(name) for name in posterior["policy"].to_numpy().tolist()]
        groups["posterior"] = posterior.assign_coords(policy=names)
    encoding = {f"/{name}": dict.fromkeys(group, _PACKED) for name, group in groups.items()}
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {
        "format": "revelation",
        "format_version": VERSION,
        "written_by": f"revelation {version('revelation-ope')}",
    }
    with atomic(path) as draft:
        draft.write_bytes(tree.to_netcdf(engine="h5netcdf", encoding=encoding))


@contextmanager
def opened(path: Place) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """The document and the draws. Whatever goes wrong in reading them is bad input."""
    name = repr(str(path))
    if not os.path.isfile(os.path.expanduser(path)):
        raise InputError(f"There is no file {name}. Check the path.")
    try:
        with open(os.path.expanduser(path), "rb") as file:
            # h5netcdf prints a traceback as it discards a file whose root it failed to read.
            with h5py.File(file) as root:
                dict(root.attrs)
            tree = xr.load_datatree(file, engine="h5netcdf", phony_dims="sort", decode_times=False)
        if tree.attrs.get("format") != "revelation":
            raise InputError(
                f"{name} is a netCDF file, but not one that revelation saved. "
                "Give a file from save or --save."
            )
        if tree.attrs["format_version"] > VERSION:
            raise InputError(
                f"{name} has format version {tree.attrs['format_version']}, and this release "
                f"reads up to {VERSION}. Open it with {tree.attrs['written_by']} or later."
            )
        pools = _arrays(tree["revelation"])

        def fetch(item: dict[str, Any]) -> Any:
            if "$array" not in item or "shape" not in item:
                return item
            pool = pools.get(item["$array"], np.empty(0, item["$array"]))
            return pool[item["start"] :][: int(np.prod(item["shape"]))].reshape(item["shape"])

        document = json.loads(pools["document"].tobytes(), object_hook=fetch)
        yield document, _arrays(tree["posterior"]) if "posterior" in tree.children else {}
    except InputError:
        raise
    # A damaged file can fail anywhere from HDF5 to the last field, each in its own way.
    except Exception as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(f"{name} is not a saved result or fit, or is damaged: {cause}") from error


def _arrays(group: Any) -> dict[str, Array]:
    return {name: variable.to_numpy() for name, variable in group.data_vars.items()}
