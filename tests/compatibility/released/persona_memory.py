from jupyter_rewind.agents.memory import PersonaMemory
from jupyter_rewind.history.conversation import as_told


class MyMemory(PersonaMemory):
    async def write(self, memory):
        self.persona.history = [(each.role, as_told(each)) for each in memory.messages]
        return f"{self.persona.name}'s memory matches the chat exactly."
