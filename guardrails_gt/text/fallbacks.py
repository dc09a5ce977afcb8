"""Holds the default text that replaces a response, in each language that the local judge reads."""

FALLBACKS = {
    "en": "Sorry, I can't give you a reliable answer to that.",
    "de": "Darauf kann ich Ihnen leider keine verlässliche Antwort geben.",
    "es": "Lo siento, no puedo darle una respuesta fiable a eso.",
    "fr": "Désolé, je ne peux pas vous donner de réponse fiable à ce sujet.",
    "pt": "Desculpe, não consigo dar uma resposta confiável sobre isso.",
    "it": "Mi dispiace, non posso darle una risposta affidabile in merito.",
    "nl": "Sorry, daar kan ik u geen betrouwbaar antwoord op geven.",
    "pl": "Przepraszam, nie mogę udzielić wiarygodnej odpowiedzi na to pytanie.",
    "ru": "К сожалению, я не могу дать надёжный ответ на этот вопрос.",
    "ja": "申し訳ございませんが、その件については確かな回答ができません。",
    "zh": "抱歉，对于这个问题，我无法给出可靠的答复。",
}
