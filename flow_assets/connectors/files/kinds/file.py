from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from flow_assets.connectors.files.owners import owner_of_files
from flow_assets.connectors.files.readable import ReadableFiles
from flow_assets.connectors.files.reading.url import is_served
from flow_assets.connectors.files.writing.dynamic_partitions import DynamicPartitions
from flow_assets.connectors.files.writing.static_partition import StaticPartition
from flow_assets.core.parsing.archives import has_archive_name
from flow_assets.core.relations.destination import Destination, Mode
from flow_assets.core.relations.shared_locations import refuse_to_take_others
from flow_assets.storage import removal
from flow_assets.storage.commit_protocols import STAGING
from flow_assets.storage.folders import has_wildcard, matching, open_folder
from flow_assets.storage.locking import Locks
from flow_assets.storage.manifest import SUCCESS
from flow_assets.storage.ownership import Owner
from flow_assets.storage.store import Entries, Store, join, no_names
from flow_assets.storage.stores import Stores
from loader import entities
from loader.entities import Selection

if TYPE_CHECKING:
    from flow_assets.core.runtime import Runtime


class FileRelation(ReadableFiles):
    """Files in a folder, with a folder for each partition. For reading, also a URL, a workbook or an archive.

    Truncating removes partitions and keeps the folder; destroying removes the folder too. With a `pattern`, both remove
    only what it matches.

    ```yaml
    kind: file
    format: parquet
    location: $basedir/visits
    partitions:
      - {name: year, type: int}
    ```

    A `location` may be a glob with `* ? [ab] {a,b}`. An archive, a URL, a workbook and a relation with a `nameColumn`
    cannot be written. Without a `schema`, the columns of all files are merged by name, and rows are written as they
    come.

    ## Partition folders

    - Partition columns come last. Folders are matched by typed value, so `month=01` is month 1. A value that does not
      fit its type is an error.
    - Reading one partition, or an unpartitioned location, fails if it is absent or has neither files nor `_SUCCESS`.
    - A `key=value` folder that is not under `partitions` is a column too. Unless the `schema` gives its type, it is a
      number, date or timestamp only if that keeps every spelling: `year=2013` is an `int`, and `zip=01067` is text.
    - A file that also holds a column of its folders has to have the folder's value there.
    - With a `pattern`, a partition column that a read leaves out takes the variable of its name, or else matches
      anything. It is read as NULL.

    ## Which files are data

    In a folder with a manifest, only the files that it lists are data. Elsewhere, these are ignored, and neither cause
    a rebuild nor wake a sensor:

    - names that start with `.`, `_` or `~$`, and `Thumbs.db` and `desktop.ini`;
    - names that end in `.tmp`, `.temp`, `.part`, `.partial`, `.filepart`, `.crdownload`, `.swp` or `~`, unless the
      `location` or `pattern` itself ends that way.

    A file of zero bytes gives no rows.

    ## Encodings

    For CSV, JSON, XML and text, with or without `detect`, the first of these decides:

    1. A byte-order mark of UTF-8, UTF-16 or UTF-32.
    2. An XML declaration, unless it says UTF-16 but is written in single bytes.
    3. The option `encoding`, with a name that Java or Python knows, such as `ISO-8859-1` or `UTF-16LE`.
    4. UTF-8.

    Bytes that do not fit make the file unreadable. With `--lenient` they become U+FFFD, and a warning counts their
    lines. Nearly all bytes are valid in a code page, so a wrong `encoding` gives wrong letters and no error. Lines may
    end in LF, CRLF or CR.

    The bytes cannot be checked for Hadoop's own codecs, for an encoding that only Java knows, or above 256 MB in a
    store that Spark reads directly. There, any U+FFFD in a text column stops the build, even if the file really holds
    one.

    ## CSV

    - **Separator.** A `sep=` line decides, or else the option `sep`, by default a comma. A comma, semicolon, vertical
      bar or tab is used instead if only it splits the header into the schema's columns. If every separator in the file
      is followed by a space, the space belongs to the separator.
    - **Header.** Without the option `header`, a first row that holds the schema's names is the header, and a row that
      only resembles them is an error. Without a schema either, a row of words above numbers, dates or codes is an
      error. Title rows above the header are left out.
    - **Matching by name** is used if the header has all of the schema's names, apart from `optional` fields. Case and
      padding do not matter, and space, `-` and `_` are alike. Other columns are not read.
    - **Matching by position** is used if the header has as many names as the schema, and none suggests another column,
      as `tax_eur` does in the place of `net`. Under any other header no row fits; `--lenient` warns and matches by
      position.
    - **Without a schema**, the headers of all files are merged by name, and a missing column is NULL. A file that both
      lacks and adds a column may hold a rename, so it is an error unless some file has both.
    - **Rows.** Blank lines and rows of empty cells are left out. A separator at the end of every row is ignored. A row
      with too few or too many cells is unreadable.
    - **Quotes** may be doubled or follow a backslash, unless `escape` is set. A quoted cell keeps its line breaks.
      Inside quotes, two backslashes mean one if the file also has a backslash before a quote. They mean two if the file
      doubles its quotes or has a single backslash there. Otherwise you have to set `escape`.

    ## JSON

    A file may hold one object on each line, one object, an array of objects, or objects one after another. Each object
    is a row. A key goes to the column of its name, or else to one that differs only in case or padding. Without a
    schema, keys that differ only in case are one column. A number may stand in quotes.

    An absent key is NULL. It is an error if no record has it and an undeclared key resembles it, as `amount_eur`
    resembles `amount`, unless the field is `optional`. The same holds for XML, Pulsar messages and web APIs. A declared
    key that no record has costs a pass over the files on one core, unless it is `optional`.

    Spark's options for values, such as `dateFormat`, apply. Those that loosen the syntax, such as `allowComments`, do
    not apply in an archive or at a URL.

    ## Values in text

    - **Numbers** may be written `1234.5`, `1234,5`, `1,234.5`, `1.234,5`, `1 234,5` or `1'234.5`, and an integer as
      `5.0`. `1,234` needs the option `decimalSeparator` (`.` or `,`), unless other values in the file show what the
      comma means. `1.234` has a decimal point unless the file shows decimal commas; in a file with semicolons, another
      number has to show what the point means.
    - **Dates** may be written `2013-01-23`, `2013/01/23`, `20130123`, `23.01.2013`, `1/23/2013`, `23 Jan 2013` or
      `January 23, 2013`. Two-digit years need `dateFormat`. So does `01/02/2013`, unless other values of its column in
      that file show the order.
    - **Timestamps** are such a date with `10:30`, `10:30:15.5` or `10:30 PM`, and perhaps a zone. JSON may also have
      seconds since 1970. Any other form needs `timestampFormat`.
    - **Booleans** are `true`, `t`, `yes`, `y`, `1` and their opposites, in any case.
    - **NULL** is an empty cell, or the option `nullValue`. Other text is never changed.

    A value does not fit if it has more places than its `decimal`, has digits below the microsecond, or is an integer
    that a `float` or `double` would round, even in JSON without a schema. With `inferSchema`, Spark chooses the types,
    and `01067` becomes a number.

    With `dateFormat`, `timestampFormat` or, for decimals, `locale`, Spark reads values of that type by the option. ISO
    dates are still read, unless the pattern starts like one, as `yyyy-dd-MM` does.

    ## When detection is off

    Detection is off for files in Hadoop's own codecs, such as `.snappy` and `.zst`. It is also off with a separator of
    several characters, `lineSep`, `unescapedQuoteHandling` or JSON's `allow...` options. In files that your own targets
    wrote, only the header is examined. Above 256 MB in a store that Spark reads directly, Spark examines the files.

    With `detect: false` or `locale`, in your own output and in replies of web APIs, a decimal is read with 38 digits,
    and rounding beyond those is not noticed. With `detect: false`, neither is the rounding of a long integer or a time.

    ## Parquet, ORC and Avro

    Columns and struct members are matched by name, in any case. ORC columns named `_col0`, `_col1` and so on are
    matched by position. A number is never taken for a time, nor a struct for text. To learn the columns, only the head
    or the end of each file is fetched, and in your own output only of one file for each set of columns.

    - A column that some files lack is NULL there.
    - A declared column that all files lack is an error, unless it is `optional`. It is NULL, with a warning, if the
      files are older than the column: another partition has it, or the project wrote them and they have no undeclared
      column.
    - A file that lacks one column and adds another is an error. With a schema, it is allowed if both are declared or
      the first is `optional`. Without one, it is allowed if some file has both.
    - If files differ in a column's type, each is converted to the schema. Without one, the column gets the wider type:
      `double` for integers and fractions, and `string` if a file has text.

    | Stored as | Read as |
    |---|---|
    | A timestamp in nanoseconds | `timestamp`; for finer digits declare `string`, or `bigint` except in ORC |
    | A Parquet or Avro timestamp without a zone | `timestamp_ntz`, or a declared `timestamp` in the session's zone |
    | An unsigned integer | The next wider type, or `decimal(20,0)` for 64 bits |
    | A half float | `float` |
    | A UUID, a time of day, DuckDB's interval | Text, such as `10:00:20.005` or `P14M3DT1.5S` |
    | A duration of pandas or Polars | `bigint`, in the file's unit |
    | A decimal of more than 38 digits | An error, unless the `schema` leaves it out |

    Parquet timestamps are written as microseconds. For a reader that needs `INT96`, such as Hive 2, set
    `spark.sql.parquet.outputTimestampType`. Spark cannot write 5 to 14 October 1582 to ORC. In ORC files that Arrow
    wrote, 15 to 24 October 1582 are refused, and so are times before 1970 with a fraction of a second. An ORC file
    that has a timestamp with a zone needs Spark 4.2.

    ## Excel

    Title rows, the header, empty rows and text cells follow the rules for CSV. The line in an error is the sheet's row.
    Hidden rows and columns are read. The option `locale` is refused, so use `decimalSeparator`.

    | Cell | Gives |
    |---|---|
    | Text | That text, with its leading zeros |
    | A number | The stored value, not the displayed one: `19%` is 0.19, and `01067` is 1067 |
    | A fraction, in an integer or decimal column | Its first 15 digits, as in the spreadsheet |
    | A number from 2^53 on | Does not fit, unless the column is a `float` or `double` |
    | A date, with or without a time | That moment, to the millisecond; as text, `2013-01-23 10:30:00` |
    | A time or a duration | `10:30:00` or `36:00:00`, in a text column |
    | A date before 1900, in xlsx | Does not fit |
    | A formula | Its saved result; in xlsx, one without a result does not fit |
    | An error such as `#DIV/0!` | Does not fit, even as text, unless it is the `nullValue` |
    | Merged cells | The value in the first cell, and NULL in the others |

    A sheet is held in memory. `limits.unpackedSize` limits what a workbook unpacks to, and for xlsx also the sheet's
    rectangle, at 32 bytes for each cell.

    ## XML

    The option `rowTag` names the element that is one row, at any depth. A document without that element gives no rows,
    and there is a warning if no document has it.

    | In a row's element | Becomes |
    |---|---|
    | A child | The column of that name, in any case, if the schema has one |
    | An empty child | `""` in a text column, and NULL in others |
    | An attribute | The column `_name` |
    | A child with children or attributes | A `struct` or `map` with its text in `_VALUE`, or its inner XML as text |
    | A repeated child | An `array`; in any other column the row does not fit |

    | Option | Default | Meaning |
    |---|---|---|
    | `nullValue` | | A text that stands for NULL |
    | `attributePrefix`, `valueTag` | `_`, `_VALUE` | The names above |
    | `excludeAttribute` | `false` | Leaves attributes out |
    | `ignoreNamespace` | `false` | Drops prefixes, as in `geo:lat` |
    | `ignoreSurroundingSpaces` | `true` | Trims text |
    | `dateFormat`, `timestampFormat`, `timeZone`, `locale` | ISO 8601, UTC | As for Spark's JSON reader |
    | `inferSchema` | `true` | Without a `schema`, finds integers, doubles and booleans in an extra pass |

    No DTD or other file is opened. A document is unreadable if it is nested more than 100 elements deep, or if it
    declares or uses an entity other than XML's own five and those like `&#233;`.

    ## Archives

    An archive is a zip file (stored or deflated) or a tar file. A tar file or a single document may be compressed by
    gzip, bzip2 or xz. Members may be CSV, workbooks, JSON or XML, and a folder may mix archives with plain files.

    `members` is matched against a member's whole name or its last part. It does not pick among plain files. Without it,
    members named `README` or `LICENSE` are skipped. Links, devices, names that start with `.`, `__MACOSX/`, `Thumbs.db`
    and `desktop.ini` are always skipped.

    - A value that does not fit, or a malformed line of JSON Lines, affects only its row.
    - A member gives no rows, and is one reject, if it is malformed, empty, wrongly encoded, encrypted or an archive
      itself, or if it fails its checksum.
    - By default, such faults are rejected in JSON and XML members, and fail the build in CSV and workbooks.
    - An archive that is cut short, corrupt or over a limit fails the build. With `onError: reject` it is one reject,
      and none of its members is read.
    - The build fails if no member is left to read.

    ## Rejected input

    `reject_source` is the file or member. `reject_record` is the row as it was written, or the first 64 KiB of a
    document. `reject_reason` has the line, the fault and the archive. The relation's stage counts rejects in
    `records.error`, so `records.in` is `records.out` plus `records.error`.

    A share in `maxErrors` limits both the records and the files, since nobody knows how many rows a broken file holds.
    For Parquet, ORC and Avro, `maxErrors` applies to rows and to damaged files separately.

    ## URLs

    A URL is one file, and has no partitions. Its last copy is kept in the state folder, and the next request is
    conditional, by ETag or else by date. The fingerprint is that of the content, so the same bytes cause no rebuild.
    The statuses 404 and 410 mean a missing input. Loading the project and `check` send no request.

    ## Writing text formats

    CSV is written as in RFC 4180, with rows that end in LF, unless the options say otherwise. Padding and line breaks
    in cells stay. NULL is written as nothing and empty text as `""`, and a relation that reads the output tells them
    apart. CSV, JSON and XML have timestamps to the microsecond, unless your `dateFormat` or `timestampFormat` shows
    less.

    A value that the format cannot hold stops the build, or is counted under `--lenient`:

    | Value | Format | Remedy |
    |---|---|---|
    | Empty text | CSV with one column or `quoteAll`, where NULL is `""` | Set `nullValue` |
    | Text that equals the `nullValue` | CSV, XML | Choose another |
    | A character that the `encoding` lacks (not checked in nested columns) | CSV, JSON, XML | Write UTF-8 |
    | A line feed without a CR in a cell | CSV whose rows end in CRLF | End the rows with LF |
    | A separator or line break in a cell | CSV with `quote: ""` | Remove the option |
    | A line break in a cell | CSV with `multiLine: false` | Remove the option |
    | Bytes that are not UTF-8 | CSV | Write `base64(...)` |
    | NULL, or a line break | `text` | Write CSV or JSON |

    With the option `escapeFormulas: true`, a text or column name that starts with `=`, `+`, `-`, `@`, a tab or a line
    break gets an apostrophe in front, unless it is a plain number. The relation removes the apostrophe when it reads
    its output.
    """

    kind: Literal["file"]

    def destination(self, selection: Selection, mode: Mode, writer: str, stores: Stores) -> Destination:
        self._refuse_what_is_only_read()
        if mode is Mode.UPDATE:
            raise self.error("files cannot be written in the mode 'update'", "Use overwrite or append.")
        destination: Destination
        if selection or not self.partitions:
            destination = StaticPartition(self, {name: values[0] for name, values in selection.items()}, mode, stores)
        elif self.pattern:
            raise self.error("with a 'pattern', the target has to name the partition that it writes")
        else:
            destination = DynamicPartitions(self, writer, mode, stores)
        self._refuse_to_replace(destination.uri)
        return destination

    def _refuse_what_is_only_read(self) -> None:
        if self.request or self.names_archives:
            what = "a URL" if self.request else "an archive"
            raise self.error(f"cannot write to {self.layout.location}: {what} is only read", "Write to a folder.")
        if self.file_format.is_a("excel"):
            raise self.error("the format 'excel' is only read", "Write CSV, which a spreadsheet opens.")
        if self.name_column:
            raise self.error("a relation with a 'nameColumn' is only read", "Write through one that has none.")

    def _refuse_to_replace(self, uri: str) -> None:
        if has_wildcard(uri):
            raise self.error(f"cannot write to {uri}, which is a glob")
        if not uri.startswith("/") and uri.count("/") == 2:
            raise self.error(f"refusing to write to the root of {uri}", "Give the relation a folder of its own.")
        if reason := removal.why_protected(uri, self.scope.project):
            raise self.error(
                f"refusing to write to {uri or '/'}, {reason}",
                "A write replaces all that its folder holds. Give the relation a folder of its own.",
            )

    def exists(self, stores: Stores) -> bool:
        if self.request:
            return is_served(self, self.request, stores)
        return bool(matching(stores.of(self.layout.location), self.layout.location, no_names))

    def is_loaded(self, selection: Selection, stores: Stores) -> bool:
        if self.request:
            return self.exists(stores)
        store = stores.of(self.layout.location)
        parts = self.layout.find(store, selection) or []
        if any(part.folders[0].is_complete for part in parts):
            return True
        # Spark's dynamic writes put `_SUCCESS` only at the top of the location.
        is_filled = not selection or any(part.files for part in parts)
        return self.layout.is_hive and is_filled and store.stat(join(self.layout.location, SUCCESS)) is not None

    def is_empty(self, selection: Selection, stores: Stores) -> bool:
        if self.request:
            return True
        store = stores.of(location := self.layout.location)
        if self._is_glob(store):
            return not self.exists(stores)
        if Locks(store, location).slots_in_use():
            return False
        if (paths := self.layout.paths_to_remove(store, selection)) != [""]:
            return not paths
        entries = open_folder(store, location).entries
        return not (entries.files or set(entries.folders) - {STAGING})

    def has_remains(self, stores: Stores) -> bool:
        if self.request:
            return False
        entries = stores.of(self.layout.location).entries(self.layout.location)
        # Files that the pattern does not match belong to someone else, so the folder stays.
        is_shared = self.pattern is not None and entries not in (None, Entries())
        return not self.is_empty({}, stores) if is_shared else self.exists(stores)

    def create(self, runtime: Runtime) -> None:
        if self.request or has_archive_name(self.layout.location):
            return
        store = runtime.stores.of(self.layout.location)
        if not (self.exists(runtime.stores) or self._is_glob(store)):
            store.keep_folder(self.layout.location)

    def truncate(self, selection: Selection, runtime: Runtime) -> None:
        removal.truncate(*self._removal("truncate", selection, runtime.stores))

    def destroy(self, runtime: Runtime) -> None:
        removal.destroy(*self._removal("destroy", {}, runtime.stores))

    def refuse_removal(self, selection: Selection | None, stores: Stores) -> None:
        removal.refuse_foreign(*self._removal("destroy" if selection is None else "truncate", selection or {}, stores))

    def partitions_outside(self, selections: Sequence[Selection], stores: Stores) -> list[str]:
        return self.layout.partitions_outside(stores.of(self.layout.location), selections)

    def _is_glob(self, store: Store) -> bool:
        location = self.layout.location
        return has_wildcard(location) or any(found.uri != location for found in matching(store, location, no_names))

    def _removal(self, verb: str, selection: Selection, stores: Stores) -> tuple[Store, str, removal.Finder, Owner]:
        """Prepare a removal, and refuse an unsafe one before any lock is taken."""
        if self.request:
            raise self.error(f"cannot {verb} {self.layout.location}: a URL is only read")
        store = stores.of(location := self.layout.location)
        removal.refuse_protected(location, self.scope.project, verb)
        if self._is_glob(store):
            raise self.error(f"refusing to {verb} {location}, which is a glob", "Remove those files yourself.")

        def find() -> list[str]:
            paths = self.layout.paths_to_remove(store, selection)
            refuse_to_take_others(self, store, location, paths, are_named=len(selection) == len(self.partitions))
            return paths

        return store, location, find, owner_of_files(self, self.format, stores)

    def rejects_relation(self) -> entities.Relation:
        return self.rejects.get() if self.rejects else rejects_beside(self, self.layout.location)


def rejects_beside(relation: entities.Relation, location: str) -> FileRelation:
    """Where the rejects of a relation at `location` go, unless it names a relation for them."""
    beside = FileRelation(
        kind="file",
        name=f"{relation.name}_rejects",
        location=f"{'file://' if location.startswith('/') else ''}{location}_rejects",
        format="parquet",
        partitions=relation.partition_keys(),
    )
    beside._origin = relation.origin
    return beside
