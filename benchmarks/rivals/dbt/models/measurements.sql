{{ config(location=env_var('OUTPUT') ~ '/measurements/year=' ~ env_var('YEAR') ~ '/rows.parquet') }}

SELECT
    line[5:10] AS usaf,
    line[11:15] AS wban,
    strptime(line[16:23], '%Y%m%d')::DATE AS date,
    line[24:27] AS time,
    rtrim(line[42:46]) AS report_type,
    line[61:63]::INT AS wind_direction,
    line[64] AS wind_direction_qual,
    line[65] AS wind_observation,
    (line[66:69]::INT / 10)::FLOAT AS wind_speed,
    line[70] AS wind_speed_qual,
    (line[88:92]::INT / 10)::FLOAT AS air_temperature,
    line[93] AS air_temperature_qual
FROM read_csv(
    '{{ env_var("SOURCE") }}/{{ env_var("YEAR") }}/*.gz',
    columns = {line: 'TEXT'}, header = false, sep = '\t', quote = '', auto_detect = false
)
