jupyter rewind branch                  # the most recent thread, or --thread NAME
git push -u origin rewind/analysis     # then open a pull request
