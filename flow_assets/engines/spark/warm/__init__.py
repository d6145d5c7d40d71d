"""The warm engine: a local Spark Connect server that outlives the commands that use it."""
