name: analytics
description: The marts of a web shop, for sales, customers, products and fulfilment. generate.py writes the input.
modules:
  - job.yml
  - model
  - mapping
