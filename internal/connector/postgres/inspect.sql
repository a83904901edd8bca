-- Tells of the server and of a capture. $1 is the slot's name, the publication's, and whether that is weir's own.
select json_build_object(
  'user', quote_ident(current_user),
  'database', quote_ident(current_database()),
  'walLevel', current_setting('wal_level'),
  'mayReplicate', (select bool_or(rolname = current_user and (rolreplication or rolsuper) or rolname = 'rds_replication' and pg_has_role(oid, 'member')) from pg_roles),
  'version', current_setting('server_version_num')::int / 10000,
  'started', (extract(epoch from pg_postmaster_start_time()) * 1000000)::int8,
  'mayPublish', has_database_privilege(current_database(), 'create'),
  'freeSlots', current_setting('max_replication_slots')::int - (select count(*) from pg_replication_slots),
  'slot', (
    select json_build_object(
      'confirmed', confirmed_flush_lsn - '0/0',
      'retained', case when pg_is_in_recovery() then pg_last_wal_replay_lsn() else pg_current_wal_lsn() end - restart_lsn,
      'headroom', safe_wal_size,
      'lost', wal_status = 'lost' or to_jsonb(s) ->> 'invalidation_reason' is not null,
      'fits', plugin = 'pgoutput' and database = current_database())
    from pg_replication_slots s where slot_name = $1 ->> 0),
  'publication', (
    select json_build_object(
      'version', p.oid || ' ' || p.xmin,
      'complete', pubinsert and pubupdate and pubdelete and pubtruncate,
      'viaRoot', pubviaroot,
      'generated', to_jsonb(p) ->> 'pubgencols' = 's',
      'allTables', puballtables,
    'entries', (
      select json_object_agg(named, entry::int8) from (
        select prrelid, oid from pg_publication_rel where prpubid = p.oid
        union all -- PostgreSQL 14 has no catalog of published schemas to name here.
        select schema.refobjid, d.objid from pg_depend d join pg_depend schema using (classid, objid)
        where d.refclassid = 'pg_publication'::regclass and d.refobjid = p.oid and schema.refclassid = 'pg_namespace'::regclass) e (named, entry)),
      'tables', case when ($1 ->> 2)::bool then ( -- The view below would wait for DDL on any of them.
        select json_object_agg(c.oid, json_build_object('name', format('%I.%I', nspname, relname)))
        from pg_publication_rel r join pg_class c on c.oid = prrelid join pg_namespace n on n.oid = relnamespace where prpubid = p.oid
      ) else (
        select json_object_agg(c.oid, json_build_object(
          'name', format('%I.%I', t.schemaname, t.tablename), 'filtered', to_jsonb(t) ->> 'rowfilter' is not null, 'columns', to_jsonb(t) -> 'attnames'))
        from pg_publication_tables t, lateral (
          select c.oid from pg_class c join pg_namespace n on n.oid = c.relnamespace where nspname = t.schemaname and relname = t.tablename offset 0) c
        where t.pubname = p.pubname) end)
    from pg_publication p where pubname = $1 ->> 1))
