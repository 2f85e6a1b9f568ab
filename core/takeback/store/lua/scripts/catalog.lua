-- What is shared by all apps. Both verbs work on a full server.
--
-- verb   unlist (name, score): take a name out, unless it has been listed again since
--        report (report): keep the latest sweep's for a day

return function()
  proceed_when_full()
  if request.verb == 'report' then
    call('SET', PREFIX .. 'sweep', request.report, 'EX', '86400')
  elseif tonumber(call('ZSCORE', PREFIX .. 'names', request.name)) == request.score then
    call('ZREM', PREFIX .. 'names', request.name)
  end
  return {done = true}
end
