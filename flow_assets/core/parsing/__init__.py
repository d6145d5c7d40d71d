"""XML and JSON documents, also from archives, split into records on this machine and handed to Spark."""
