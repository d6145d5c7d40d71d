profiles:
  # NOAA's public bucket. A recent year is about 14,000 files and 5 GB.
  noaa:
    environment:
      - srcdir=s3://noaa-isd-pds/data
      - station_list=s3://noaa-isd-pds/isd-history.csv
      # NOAA rewrites the current year daily, and each rebuild downloads what changed.
      - watch=false
    config:
      - spark.hadoop.fs.s3a.bucket.noaa-isd-pds.aws.credentials.provider=org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider
      - spark.hadoop.fs.s3a.bucket.noaa-isd-pds.endpoint.region=us-east-1
