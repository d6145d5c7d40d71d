"""Takes targets through their phases. Free of Dagster."""
