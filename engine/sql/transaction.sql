-- Opens every explicit transaction: a durable commit, and no lock outlives a gateway that freezes.
select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') <> 'remote_apply';
set local lock_timeout = '5s';
set local idle_in_transaction_session_timeout = '5s';
