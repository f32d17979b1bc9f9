LIBRARIES: dict[str, object]
