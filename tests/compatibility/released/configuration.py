c.RewindSettings.quota_bytes = 50 * 10**9
c.RewindSettings.max_days = 365
