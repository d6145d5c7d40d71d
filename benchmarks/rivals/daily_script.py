"""The project `daily` as one loop in one Spark: no checks, no staging, no record of the run.

Usage: python daily_script.py SOURCE OUTPUT FIRST_DAY DAYS
"""

import sys
from datetime import date, timedelta

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

SALE = "sale_id long, store string, product int, quantity int, price decimal(8,2)"


def main(source: str, output: str, first_day: str, days: str) -> None:
    spark = SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate()
    revenue = F.sum("amount").alias("revenue")
    for day in (date.fromisoformat(first_day) + timedelta(number) for number in range(int(days))):
        spark.read.csv(f"{source}/day={day}", SALE, header=True).where("quantity > 0").selectExpr(
            "sale_id", "upper(store) AS store", "product", "quantity", "quantity * price AS amount"
        ).write.parquet(f"{output}/sales/day={day}", mode="overwrite")
        sales = spark.read.parquet(f"{output}/sales/day={day}")
        by_store = sales.groupBy("store").agg(F.count("*").alias("sales"), revenue)
        by_store.write.parquet(f"{output}/by_store/day={day}", mode="overwrite")
        by_product = sales.groupBy("product").agg(F.sum("quantity").alias("units"), revenue)
        by_product.write.parquet(f"{output}/by_product/day={day}", mode="overwrite")


if __name__ == "__main__":
    main(*sys.argv[1:])
