"""The base class of schemas, and schemas as Spark and Avro write them."""
