# No run starts if it could reach into one of these windows. If this file cannot be read, no run starts at all.
# A time without an offset is in the window's timezone, else the target's. An end that is a date covers that whole day.
windows:
#  - name: Year-end freeze
#    start: 2027-12-20
#    end: 2028-01-02
#  - name: Proxy upgrade
#    start: 2027-03-09 18:00
#    end: 2027-03-09 22:00
#    timezone: Europe/Berlin
#    targets: [staging-proxy] # without this key, every target
