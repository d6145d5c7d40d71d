"""How to reach a bucket: the `spark.hadoop.fs.s3a.*` settings of a project, on top of the standard AWS ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from loader.errors import ProjectError
from loader.secrets import remember

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

HADOOP_PREFIX = "spark.hadoop."
_PREFIX = HADOOP_PREFIX + "fs.s3a."
ATTEMPTS = 6
_ENCRYPTION = {"AES256": "AES256", "SSE-S3": "AES256", "SSE-KMS": "aws:kms", "DSSE-KMS": "aws:kms:dsse"}


@dataclass(frozen=True)
class S3Settings:
    """A field that is None is left to boto3: its environment variables, profiles and roles."""

    endpoint_url: str | None = None
    region_name: str | None = None
    aws_access_key_id: str | None = field(default=None, repr=False)
    aws_secret_access_key: str | None = field(default=None, repr=False)
    aws_session_token: str | None = field(default=None, repr=False)
    anonymous: bool = False
    proxy: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, config: Mapping[str, str], bucket: str) -> S3Settings:
        settings = _for_bucket(config, bucket)
        endpoint = settings.get("endpoint")
        if endpoint and "://" not in endpoint:
            scheme = "http" if settings.get("connection.ssl.enabled", "").lower() == "false" else "https"
            endpoint = f"{scheme}://{endpoint}"
        providers = settings.get("aws.credentials.provider", "")
        if "AssumedRole" in providers:
            raise ProjectError(
                f"{_PREFIX}assumed.role.* is not supported",
                hint="Name the role in an AWS profile, and set AWS_PROFILE.",
            )
        # Hadoop tries providers in order, so the anonymous one counts where nothing before it has keys.
        anonymous = "Anonymous" in providers.split(",")[0] or (
            "Anonymous" in providers and "access.key" not in settings
        )
        keys = [None if anonymous else settings.get(name) for name in ("access.key", "secret.key", "session.token")]
        return cls(endpoint, settings.get("endpoint.region"), keys[0], keys[1], keys[2], anonymous, _proxy(settings))

    def connection(self) -> dict[str, Any]:
        """The arguments that boto3 and dagster-aws's resource share."""
        return {name: value for name, value in vars(self).items() if value and name not in ("anonymous", "proxy")}

    def client(self) -> S3Client:
        """Create a client without Dagster, as planning needs."""
        import boto3
        from botocore import UNSIGNED
        from botocore.config import Config

        config = Config(
            retries={"max_attempts": ATTEMPTS, "mode": "standard"},
            signature_version=UNSIGNED if self.anonymous else None,
            proxies={"http": self.proxy, "https": self.proxy} if self.proxy else None,
        )
        client: S3Client = boto3.session.Session().client("s3", config=config, **self.connection())
        return client


def _for_bucket(config: Mapping[str, str], bucket: str) -> dict[str, str]:
    """`fs.s3a.bucket.NAME.x` wins over `fs.s3a.x`. An empty value counts as none."""
    merged = {
        key.removeprefix(prefix): value.strip()
        for prefix in (_PREFIX, f"{_PREFIX}bucket.{bucket}.")
        for key, value in config.items()
        if key.startswith(prefix)
    }
    return {key: value for key, value in merged.items() if value}


def _proxy(settings: Mapping[str, str]) -> str | None:
    if "proxy.host" not in settings:
        return None
    secure = settings.get("proxy.ssl.enabled", "").lower() == "true"
    port = settings.get("proxy.port", "-1")
    login = ""
    if "proxy.username" in settings:
        login = f"{quote(settings['proxy.username'], '')}:{remember(quote(settings.get('proxy.password', ''), ''))}@"
    return f"{'https' if secure else 'http'}://{login}{settings['proxy.host']}{'' if port == '-1' else f':{port}'}"


def encryption(config: Mapping[str, str], bucket: str) -> dict[str, str]:
    """The arguments that every write needs."""
    settings = _for_bucket(config, bucket)
    algorithm = settings.get("encryption.algorithm") or settings.get("server-side-encryption-algorithm")
    key = settings.get("encryption.key") or settings.get("server-side-encryption.key")
    if algorithm is None:
        return {}
    if algorithm not in _ENCRYPTION:
        raise ProjectError(
            f"the S3 encryption '{algorithm}' is not supported", hint=f"Known: {', '.join(_ENCRYPTION)}."
        )
    with_key = {"SSEKMSKeyId": key} if key and "KMS" in algorithm else {}
    return {"ServerSideEncryption": _ENCRYPTION[algorithm]} | with_key
