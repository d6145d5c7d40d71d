{{ config(location=env_var('OUTPUT') ~ '/stations/rows.parquet') }}

SELECT *
FROM read_csv('{{ env_var("SOURCE") }}/isd-history/*.csv', header = true, dateformat = '%Y%m%d', columns = {
    usaf: 'TEXT', wban: 'TEXT', name: 'TEXT', country: 'TEXT', state: 'TEXT', icao: 'TEXT',
    latitude: 'FLOAT', longitude: 'FLOAT', elevation: 'FLOAT', date_begin: 'DATE', date_end: 'DATE'
})
