# What `weir demo --serve` adds, so that there is something to watch. Delete this file to calm it down.
space: SD_INB

task_chains:
  TC_SD_LIVE:
    description: Runs the intraday chain every few seconds, whatever the time of day
    schedule: {every: 20s}
    tasks: [{run: TC_SD_INTRADAY}]
---
space: MM_STOCK

# None of these has a schedule. The freshness of the last one keeps them all running.
replication_flows:
  RF_MM_STOCK:
    description: Follows the stock as it moves
    source: {connection: ERP}
    delta: {method: trigger}
    objects: [stock]

transformation_flows:
  TF_MM_PRODUCTS:
    description: Totals the stock of each product, and sets aside what is oversold
    target: MM_STOCK_RPT
    steps:
      stock: {table: stock}
      totals:
        input: stock
        group_by: [product_id]
        aggregate: [sum(quantity) as on_hand]
    checks:
      - {name: not oversold, assert: on_hand >= 0, action: reject}
  TF_MM_TOTALS:
    description: Sums up the stock as it is now
    target: MM_TOTALS_RPT
    freshness: 1s
    sql: |
      select count(*) as products, sum(on_hand) as on_hand, count_if(on_hand < 50) as running_low
      from MM_STOCK_RPT
