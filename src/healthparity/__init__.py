"""Does a health model serve every group equally well?"""
