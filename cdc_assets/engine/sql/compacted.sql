-- Grain: that of the segments that are being merged.

select * from segments
