tests:
  revenue_is_summed_by_city:
    # These rows stand in for the real orders.
    overrideMappings:
      orders:
        kind: mock
        records:
          - [1, Lisbon, 1.50]
          - [2, Lisbon, 2.00]
          - [3, Oslo, 5.00]
    assertions:
      totals:
        kind: sql
        query: SELECT city, revenue FROM revenue
        expected:
          - [Lisbon, 3.50]
          - [Oslo, 5.00]
