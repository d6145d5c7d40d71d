"""What tables share, in a database or in Hive."""
