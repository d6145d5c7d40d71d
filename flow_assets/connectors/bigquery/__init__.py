"""Reading and writing BigQuery tables through Google's client. Imported only when one is reached."""
