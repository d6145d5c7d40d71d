{{ config(location=env_var('OUTPUT') ~ '/aggregates/year=' ~ env_var('YEAR') ~ '/rows.parquet') }}

WITH trusted AS (
    SELECT
        country,
        if(wind_speed_qual = '1', wind_speed, NULL) AS wind,
        if(air_temperature_qual = '1', air_temperature, NULL) AS air
    FROM {{ ref('measurements') }}
    LEFT JOIN {{ ref('stations') }} USING (usaf, wban)
)

SELECT
    country,
    min(wind) AS min_wind_speed,
    max(wind) AS max_wind_speed,
    avg(wind) AS avg_wind_speed,
    min(air) AS min_temperature,
    max(air) AS max_temperature,
    avg(air) AS avg_temperature
FROM trusted
GROUP BY country
