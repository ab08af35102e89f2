# Picks three columns from the line of results that ib_read_lat prints, and fails if there is none.
NF == 9 && $1 ~ /^[0-9]+$/ {
  printf "median %.0f us, p99 %.0f us, p99.9 %.0f us\n", $5, $8, $9
  found = 1
}
END { exit !found }
