"""Operations on recorded history, one module each."""
