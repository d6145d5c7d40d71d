SELECT *
FROM {{ ref('measurements') }}
WHERE usaf IS NULL OR wban IS NULL OR date IS NULL OR time IS NULL
    OR wind_direction IS NULL OR wind_speed IS NULL OR air_temperature IS NULL
    OR NOT regexp_matches(time, '^([01][0-9]|2[0-3])[0-5][0-9]$')
    OR (wind_direction_qual IN ('1', '5') AND wind_direction != 999 AND wind_direction NOT BETWEEN 0 AND 360)
    OR (wind_speed_qual IN ('1', '5') AND wind_speed NOT BETWEEN 0 AND 90)
    OR (air_temperature_qual IN ('1', '5') AND air_temperature NOT BETWEEN -93.2 AND 61.8)
    OR year(date) != {{ env_var('YEAR') }}
    OR length(air_temperature_qual) IS DISTINCT FROM 1
