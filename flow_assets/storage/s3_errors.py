"""Turns S3's errors into one-line messages."""

from collections.abc import Iterator
from contextlib import contextmanager

from boto3.exceptions import Boto3Error
from botocore import exceptions

from flow_assets.common.errors import StorageError

_CREDENTIALS = "Set AWS_PROFILE or AWS_ACCESS_KEY_ID, or the project's spark.hadoop.fs.s3a.* settings."
_BY_CODE = {
    "NoSuchBucket": "the bucket does not exist",
    "AccessDenied": "access is denied",
    "403": "access is denied",
    "InvalidAccessKeyId": "the access key is not known there",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "ExpiredToken": "the credentials have expired",
    "PreconditionFailed": "it has changed since it was listed",
    "NoSuchKey": "it is gone since it was listed",
    "InvalidObjectState": "it is archived, and has to be restored first",
}


def code_of(error: exceptions.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def is_absent(error: exceptions.ClientError) -> bool:
    return code_of(error) in ("NoSuchKey", "404", "NotFound")


def is_denied(error: BaseException | None) -> bool:
    return isinstance(error, exceptions.ClientError) and code_of(error) in ("AccessDenied", "403")


@contextmanager
def explained(action: str, uri: str) -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        problem = _BY_CODE.get(code_of(error)) or f"{error.response.get('Error', {}).get('Message')} ({code_of(error)})"
        raise StorageError(f"cannot {action} {uri}: {problem}") from error
    except exceptions.NoCredentialsError as error:
        raise StorageError(f"cannot {action} {uri}: there are no AWS credentials", hint=_CREDENTIALS) from error
    except (exceptions.BotoCoreError, Boto3Error, ValueError) as error:
        raise StorageError(f"cannot {action} {uri}: {' '.join(str(error).split())}") from error
