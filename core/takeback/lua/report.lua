-- Keep the latest sweep's `report` for a day, also on a full server.

proceed_when_full()
call('SET', PREFIX .. 'sweep', request.report, 'EX', '86400')
return pack({kept = true})
