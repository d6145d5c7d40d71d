SELECT count(*) AS countries
FROM {{ ref('aggregates') }}
HAVING count(*) = 0 OR count(DISTINCT [country]) < count(*)
    OR min(min_wind_speed) < 0 OR max(max_wind_speed) > 90
    OR min(min_temperature) < -94 OR max(max_temperature) > 62
