SELECT *
FROM {{ ref('stations') }}
QUALIFY count(*) OVER (PARTITION BY usaf, wban) > 1
    OR length(usaf) IS DISTINCT FROM 6 OR length(wban) IS DISTINCT FROM 5 OR length(country) != 2
    OR latitude NOT BETWEEN -90 AND 90 OR longitude NOT BETWEEN -180 AND 180
