-- What is shared by all apps. All verbs work on a full server.
--
-- verb   unlist (name, score): take a name out, unless it has been listed again since
--        report (report): keep the latest sweep's for a day
--        list_page, unlist_page (page): a live page's appName and id. It is listed for one lease
--        pages: those that are listed

local function live_pages()
  local pages = {}
  for i, member in ipairs(call('ZRANGEBYSCORE', PREFIX .. 'pages', now, '+inf')) do
    pages[i] = (decode(member))
  end
  return { pages = pages }
end

return function()
  if request.verb == 'pages' then return live_pages() end
  proceed_when_full()
  if request.verb == 'list_page' then
    call('ZREMRANGEBYSCORE', PREFIX .. 'pages', '-inf', now)
    call('ZADD', PREFIX .. 'pages', now + limits.host_lease_ttl, pack(request.page))
    call(
      'PEXPIRE',
      PREFIX .. 'pages',
      math.max(limits.host_lease_ttl, call('PTTL', PREFIX .. 'pages'))
    )
  elseif request.verb == 'unlist_page' then
    call('ZREM', PREFIX .. 'pages', pack(request.page))
  elseif request.verb == 'report' then
    call('SET', PREFIX .. 'sweep', request.report, 'EX', '86400')
  elseif tonumber(call('ZSCORE', PREFIX .. 'names', request.name)) == request.score then
    call('ZREM', PREFIX .. 'names', request.name)
  end
  return { done = true }
end
