-- As created.
CREATE TABLE null_with_default (id integer PRIMARY KEY, v text DEFAULT 'fallback', n integer DEFAULT 7);
CREATE TABLE not_finite (id integer PRIMARY KEY, n numeric, d double precision, ts timestamp, tstz timestamptz, day date);
CREATE TABLE add_default (id integer PRIMARY KEY, v integer);
CREATE TABLE drop_column (id integer PRIMARY KEY, v integer);
CREATE TABLE rename_column (id integer PRIMARY KEY, v integer);
CREATE TABLE rescale (id integer PRIMARY KEY, v numeric(10,2));
CREATE TABLE rewritten (id integer PRIMARY KEY, v integer);
CREATE TABLE literal_placeholder (id integer PRIMARY KEY, v text);
CREATE TABLE no_key (v integer, w text);
ALTER TABLE no_key REPLICA IDENTITY FULL;
CREATE TABLE deferred_key (id integer PRIMARY KEY DEFERRABLE, v text);
ALTER TABLE deferred_key REPLICA IDENTITY FULL;
CREATE TABLE audit_log (id integer PRIMARY KEY, note text);
