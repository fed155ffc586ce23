"""What `connectors.py` says of one event, for many usual events of PostgreSQL or MySQL at once."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cdc_assets.replay.columnar.buffers import of_numbers, of_texts
from cdc_assets.replay.columnar.frames import Frame
from cdc_assets.replay.columnar.vectors import Mask, given, joined, mapped, matches, only, sizes, where
from cdc_assets.replay.reading.debezium.connectors import BINLOG, MYSQL, POSTGRESQL, Connector
from cdc_assets.replay.reading.debezium.envelope import Source
from cdc_assets.replay.reading.debezium.usual_structs import Decoder, MysqlSource, PostgresSource
from cdc_assets.replay.reading.positions import lone_numbers, number_items, spelled_all, text_items

TWO_NUMBERS = r"^(?P<transaction>[0-9]{1,40}):(?P<lsn>0|[1-9][0-9]{0,39})$"
_SEQUENCE = r'^(?:\[(?:"(?P<link>[1-9][0-9]{0,39})"|null),"[0-9]+"\])?$'


class Places(NamedTuple):
    """Where each event stands. All but the position count only for changes."""

    position: pa.Array
    """Null where it is not usual, like `framed_id`."""
    framed_id: pa.Array
    loose_id: pa.Array
    link: pa.Array
    has_usual_link: Mask


class UsualConnector(ABC):
    connector: Connector
    decoder: Decoder

    @abstractmethod
    def parts(self, sources: list[Any]) -> dict[str, pa.Array]:
        """The columns that `places` needs, besides the given transaction `id`."""

    @abstractmethod
    def places(self, parts: Frame) -> Places: ...

    def log_names(self, name: str, parts: Frame, rows: Mask) -> list[str | None]:
        """Of these events, whose connector has this name."""
        return [name]


class _PostgreSQL(UsualConnector):
    connector, decoder = POSTGRESQL, Decoder(PostgresSource)

    def parts(self, sources: list[PostgresSource]) -> dict[str, pa.Array]:
        return {
            "sequence": of_texts([source.sequence or "" for source in sources]),
            "tx_id": of_numbers([source.tx_id for source in sources], pa.int64()),
            "lsn": of_numbers([source.lsn for source in sources], pa.int64()),
        }

    def places(self, parts: Frame) -> Places:
        [links] = pc.extract_regex(parts["sequence"], _SEQUENCE).flatten()
        return Places(
            position=lone_numbers(parts["lsn"].cast(pa.string())),
            framed_id=pc.extract_regex(parts["id"], TWO_NUMBERS).flatten()[0],
            loose_id=parts["tx_id"],
            link=lone_numbers(only(links, sizes(links) > 0)),
            has_usual_link=given(links),
        )


class _MySQL(UsualConnector):
    connector, decoder = MYSQL, Decoder(MysqlSource)

    def parts(self, sources: list[MysqlSource]) -> dict[str, pa.Array]:
        return {
            "gtid": of_texts([source.gtid for source in sources]),
            "file": of_texts([source.file for source in sources]),
            "pos": of_numbers([source.pos for source in sources], pa.int64()),
            "row": of_numbers([source.row for source in sources], pa.int64()),
        }

    def places(self, parts: Frame) -> Places:
        file, offset, row = parts["file"], parts["pos"].cast(pa.string()), parts["row"].cast(pa.string())
        number = mapped(file, lambda name: (found := BINLOG.fullmatch(name)) and str(int(found[2])), of_texts)
        items = [*map(number_items, (number, offset, row)), text_items(file)]
        return Places(
            position=spelled_all(items, joined(file, b":", offset, b":", row)),
            framed_id=only(parts["id"], ~matches(parts["id"], "[0-9:]*")),
            loose_id=parts["gtid"],
            link=pa.nulls(len(parts), pa.binary()),
            has_usual_link=np.ones(len(parts), np.bool_),
        )

    def log_names(self, name: str, parts: Frame, rows: Mask) -> list[str | None]:
        files = where(parts["file"], rows).unique().to_pylist()
        return [MYSQL.log_name(Source(name=name, file=file)) for file in files]


USUAL_CONNECTORS = _PostgreSQL(), _MySQL()
