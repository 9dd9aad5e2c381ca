echo first > notes.txt
jupyter rewind save before the edit
echo second > notes.txt
jupyter rewind diff 1
jupyter rewind 1
grep first notes.txt
jupyter rewind list --json
