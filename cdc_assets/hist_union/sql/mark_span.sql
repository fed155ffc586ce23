{# One row: the lowest and the highest watermark of the sources. #}
select min({{ union.mark }}), max({{ union.mark }})
from ({{ union.source_rows() }}) as source_rows
