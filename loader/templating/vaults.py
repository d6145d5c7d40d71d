"""Secrets from AWS Secrets Manager and Azure Key Vault, fetched once per process."""

import json
from functools import cache

from loader import secrets
from loader.errors import ProjectError


@cache
def aws_secret(name: str, key_or_region: str, region: str | None = None) -> str:
    """The whole secret, or with three arguments one key of a JSON secret."""
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        client = boto3.client("secretsmanager", region_name=region or key_or_region)
        text = client.get_secret_value(SecretId=name)["SecretString"]
    except (BotoCoreError, ClientError) as error:
        raise ProjectError(f"cannot read the AWS secret '{name}': {error}") from error
    return secrets.remember(text if region is None else str(json.loads(text)[key_or_region]))


@cache
def azure_secret(vault: str, name: str, linked_service: str | None = None) -> str:
    if linked_service:
        raise ProjectError(
            f"the linked service '{linked_service}' exists only inside Azure Synapse",
            hint="Leave it out to sign in with Azure's default credentials.",
        )
    try:
        from azure.core.exceptions import AzureError
        from azure.identity import DefaultAzureCredential
        from azure.keyvault.secrets import SecretClient
    except ImportError as error:
        raise ProjectError(
            "$AzureKeyVault needs Azure's client", hint="Run: pip install azure-identity azure-keyvault-secrets"
        ) from error
    try:
        client = SecretClient(f"https://{vault}.vault.azure.net", DefaultAzureCredential())
        return secrets.remember(client.get_secret(name).value or "")
    except AzureError as error:
        raise ProjectError(f"cannot read the secret '{name}' of the vault '{vault}': {error}") from error
