"""Translates a connection's JDBC properties for the Python drivers. What cannot be translated is refused by name."""

import os
import re
import ssl
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from flow_assets.connectors.jdbc.url import JdbcUrl
from loader.errors import ProjectError, suggest

_OF_SPARK = (
    "driver fetchsize batchsize numPartitions partitionColumn lowerBound upperBound isolationLevel queryTimeout "
    "sessionInitStatement pushDownPredicate pushDownAggregate pushDownLimit pushDownOffset pushDownTableSample "
    "truncate cascadeTruncate createTableOptions createTableColumnTypes"
)
SPLITTING = ("partitioncolumn", "lowerbound", "upperbound", "numpartitions")
# These tune a Java driver, and bear on neither security nor meaning.
_TUNE_POSTGRESQL = (
    "reWriteBatchedInserts prepareThreshold defaultRowFetchSize stringtype socketTimeout tcpKeepAlive tcpNoDelay "
    "preparedStatementCacheQueries binaryTransfer assumeMinServerVersion loggerLevel logServerErrorDetail"
)
_TUNE_MYSQL = (
    "rewriteBatchedStatements useBulkStmts useServerPrepStmts cachePrepStmts prepStmtCacheSize prepStmtCacheSqlLimit "
    "useCursorFetch defaultFetchSize useCompression useUnicode characterEncoding socketTimeout tcpKeepAlive "
    "autoReconnect allowPublicKeyRetrieval allowMultiQueries zeroDateTimeBehavior permitMysqlScheme tinyInt1isBit"
)
# Times travel as text in UTC, which these would shift.
_MYSQL_ZONES = "serverTimezone connectionTimeZone timezone useLegacyDatetimeCode useJDBCCompliantTimezoneShift"
_LIBPQ = {
    "sslmode": "sslmode", "sslrootcert": "sslrootcert", "sslcert": "sslcert", "sslkey": "sslkey",
    "sslpassword": "sslpassword", "sslNegotiation": "sslnegotiation", "channelBinding": "channel_binding",
    "gssEncMode": "gssencmode", "kerberosServerName": "krbsrvname", "ApplicationName": "application_name",
    "loginTimeout": "connect_timeout", "connectTimeout": "connect_timeout", "options": "options",
}  # fmt: skip
_SERVER_TYPES = {"any": "any", "primary": "primary", "master": "primary", "secondary": "standby"}
_MYSQL_TLS = {
    "disabled": None, "disable": None, "false": None, "preferred": None, "required": "trust", "trust": "trust",
    "verify_ca": "ca", "verify_identity": "full", "verify_full": "full", "true": "full",
}  # fmt: skip
_ODBC = {
    "databaseName": "Database", "database": "Database", "encrypt": "Encrypt", "applicationName": "APP",
    "trustServerCertificate": "TrustServerCertificate", "hostNameInCertificate": "HostNameInCertificate",
    "applicationIntent": "ApplicationIntent", "multiSubnetFailover": "MultiSubnetFailover",
    "authentication": "Authentication", "integratedSecurity": "Trusted_Connection", "user": "UID", "password": "PWD",
}  # fmt: skip
_SECONDS_TO_CONNECT = 30


class Properties:
    """JDBC properties, looked up in any case. It tracks which ones have been used."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {name.lower(): (name, value) for name, value in given.items()}
        self._asked = {name.lower(): name for name in _OF_SPARK.split()}

    def get(self, name: str) -> str | None:
        self._asked[name.lower()] = name
        return self._given[name.lower()][1] if name.lower() in self._given else None

    def is_true(self, name: str) -> bool:
        return (self.get(name) or "").lower() in ("true", "yes", "1")

    def renamed(self, names: Mapping[str, str]) -> dict[str, Any]:
        return {theirs: value for ours, theirs in names.items() if (value := self.get(ours)) is not None}

    def without(self, names: Iterable[str]) -> dict[str, str]:
        dropped = {name.lower() for name in names}
        return dict(pair for lower, pair in self._given.items() if lower not in dropped)

    def as_query(self, is_encoded: bool) -> str:
        """The driver's own properties whose names have capitals. As options, Spark Connect would lower their case."""
        pairs = (
            pair for lower, pair in self._given.items() if lower != pair[0] and lower not in _OF_SPARK.lower().split()
        )
        return "&".join(f"{name}={quote(value, safe='') if is_encoded else value}" for name, value in pairs)

    def refuse_the_rest(self, harmless: str = "") -> None:
        known = self._asked | {name.lower(): name for name in harmless.split()}
        if unknown := [name for lower, (name, _) in self._given.items() if lower not in known]:
            close = suggest(unknown[0], known.values()) or ""
            raise ProjectError(
                f"the connection property '{unknown[0]}' cannot be passed on to SQLAlchemy, which runs the DDL and "
                "the transactions",
                hint=close
                if close.startswith("Did")
                else "Remove it, or use one that the docs list for this database.",
            )

    def choice(self, name: str, choices: Mapping[str, Any]) -> Any:
        if (word := (self.get(name) or "").lower().replace("-", "_")) not in choices:
            raise ProjectError(f"the connection property '{name}' cannot be '{word}'", hint=suggest(word, choices))
        return choices[word]


def _login(given: Properties) -> dict[str, Any]:
    return given.renamed({"user": "user", "password": "password"})


def plain(address: JdbcUrl, given: Properties) -> dict[str, Any]:
    """The login goes into SQLAlchemy's URL."""
    _login(given)
    given.refuse_the_rest()
    return {}


def unchanged(address: JdbcUrl, given: Properties, driver: str) -> tuple[str, dict[str, str]]:
    return f"jdbc:{address.scheme}:{address.place}", given.without([])


def for_libpq(address: JdbcUrl, given: Properties) -> dict[str, Any]:
    hosts = address.hosts or [("localhost", None)]
    arguments = {
        "host": ",".join(host for host, _ in hosts),
        "port": ",".join(str(port or 5432) for _, port in hosts),
        "connect_timeout": _SECONDS_TO_CONNECT,
        "client_encoding": "utf8",
        "sslmode": "verify-full" if given.is_true("ssl") or given.get("ssl") == "" else "prefer",
        **({"dbname": address.name} if address.name.strip("/") else {}),
    } | given.renamed(_LIBPQ)
    if given.get("sslfactory") == "org.postgresql.ssl.NonValidatingFactory":
        arguments["sslmode"] = (
            str(arguments["sslmode"]).replace("verify-full", "require").replace("verify-ca", "require")
        )
    elif given.get("sslfactory"):
        raise ProjectError("the connection property 'sslfactory' names Java code", hint="Use sslmode and sslrootcert.")
    if given.get("targetServerType"):
        arguments["target_session_attrs"] = given.choice("targetServerType", _SERVER_TYPES)
    if schemas := given.get("currentSchema"):
        escaped = re.sub(r"([\\\s])", r"\\\1", schemas)
        arguments["options"] = f"{arguments.get('options', '')} -c search_path={escaped}".strip()
    # Behind a pool, the next transaction may run in a session that lacks a prepared statement.
    arguments |= _login(given) | {"prepare_threshold": None}
    given.refuse_the_rest(_TUNE_POSTGRESQL)
    return arguments


def for_postgresql_driver(address: JdbcUrl, given: Properties, driver: str) -> tuple[str, dict[str, str]]:
    # Untyped text fits times, enums, JSON and UUIDs.
    ours = {"reWriteBatchedInserts": given.get("reWriteBatchedInserts") or "true", "stringtype": "unspecified"}
    # Behind a pool, a statement that is prepared under a name clashes with those of other clients.
    ours["prepareThreshold"] = given.get("prepareThreshold") or "0"
    options = given.without(ours) | ours
    return f"jdbc:postgresql:{address.place}?{Properties(options).as_query(is_encoded=True)}", options


def _mysql_tls(given: Properties) -> str | None:
    """`trust` only encrypts, `ca` checks the certificate, and `full` its host name too."""
    trusts, skips_name = given.is_true("trustServerCertificate"), given.is_true("disableSslHostnameVerification")
    trusts |= given.get("verifyServerCertificate") is not None and not given.is_true("verifyServerCertificate")
    is_on = [given.is_true("useSSL"), given.is_true("requireSSL")]
    if given.get("sslMode"):
        level: str | None = given.choice("sslMode", _MYSQL_TLS)
        return level
    return None if not any(is_on) else "trust" if trusts else "ca" if skips_name else "full"


def for_pymysql(address: JdbcUrl, given: Properties) -> dict[str, Any]:
    if len(address.hosts) > 1:
        raise ProjectError("the URL names several hosts, and SQLAlchemy's driver takes one", hint="Name the primary.")
    host, port = address.hosts[0] if address.hosts else ("localhost", None)
    arguments = {"host": host, "port": port or 3306, "database": address.name or None, "charset": "utf8mb4"}
    milliseconds = given.get("connectTimeout") or ""
    arguments["connect_timeout"] = max(int(milliseconds) // 1000, 1) if milliseconds.isdigit() else _SECONDS_TO_CONNECT
    if variables := given.get("sessionVariables"):
        arguments["init_command"] = f"SET {variables}"
    level, certificate = _mysql_tls(given), given.get("serverSslCert")
    is_tls_off = (given.get("sslMode") or given.get("useSSL") or "preferred").lower() != "preferred"
    tls = {"ssl": _tls_context(level, certificate)} if level else {"ssl_disabled": True} if is_tls_off else {}
    login = _login(given)
    given.refuse_the_rest(f"{_TUNE_MYSQL} {_MYSQL_ZONES}")
    # PyMySQL would encode it in Latin-1.
    return arguments | tls | login | {"password": login.get("password", "").encode()}


def _tls_context(level: str, certificate: str | None) -> ssl.SSLContext:
    is_text = bool(certificate and certificate.startswith("-----"))
    if certificate and not is_text and not os.path.isfile(certificate):
        raise ProjectError(f"the connection property 'serverSslCert' names no file: {certificate}")
    context = ssl.create_default_context(
        cafile=None if is_text else certificate, cadata=certificate if is_text else None
    )
    context.check_hostname = level == "full"
    context.verify_mode = ssl.CERT_NONE if level == "trust" else ssl.CERT_REQUIRED
    return context


def for_mysql_drivers(address: JdbcUrl, given: Properties, driver: str) -> tuple[str, dict[str, str]]:
    """Spark knows only `jdbc:mysql:`. For `jdbc:mariadb:` it quotes names so that they come back as the values."""
    ours = {
        "sessionVariables": ",".join(filter(None, [given.get("sessionVariables"), "time_zone='+00:00'"])),
        "rewriteBatchedStatements": given.get("rewriteBatchedStatements") or "true",
    }
    if level := _mysql_tls(given):
        # In the words of every driver, since each ignores the others' and would go without TLS.
        ours |= {
            "sslMode": {"trust": "REQUIRED", "ca": "VERIFY_CA", "full": "VERIFY_IDENTITY"}[level],
            "useSSL": "true",
            "trustServerCertificate": str(level == "trust").lower(),
            "disableSslHostnameVerification": str(level != "full").lower(),
        }
    options = given.without([*ours, *_MYSQL_ZONES.split()]) | ours
    query = Properties(options).as_query(is_encoded="mariadb" not in driver)
    return f"jdbc:mysql:{address.place}?permitMysqlScheme&{query}", options


def for_odbc(address: JdbcUrl, given: Properties) -> dict[str, Any]:
    host, port = address.hosts[0] if address.hosts else (given.get("serverName") or "localhost", None)
    words = {"true": "yes", "false": "no"}
    renamed = given.renamed(_ODBC)
    settings = {key: v if key in ("UID", "PWD") else words.get(v.lower(), v) for key, v in renamed.items()}
    settings |= {"Driver": "ODBC Driver 18 for SQL Server", "Server": f"{host},{port}" if port else host}
    timeout = given.get("loginTimeout") or ""
    given.refuse_the_rest("socketTimeout useBulkCopyForBatchInsert sendStringParametersAsUnicode packetSize")
    text = ";".join(f"{key}={{{value.replace('}', '}}')}}}" for key, value in settings.items())
    return {"odbc_connect": text, "timeout": int(timeout) if timeout.isdigit() else _SECONDS_TO_CONNECT}


def for_oracledb(address: JdbcUrl, given: Properties) -> dict[str, Any]:
    sid = re.fullmatch(r"([^/:(]+):(\d+):(\w+)", address.name)
    where = {"host": sid[1], "port": int(sid[2]), "sid": sid[3]} if sid else {"dsn": address.name.removeprefix("//")}
    login = _login(given)
    given.refuse_the_rest("defaultRowPrefetch")
    return where | login
